package admin

import (
	"reflect"
	"slices"
	"testing"

	"actormq/actors"
)

func TestEveryTotalIsAdded(t *testing.T) {
	filled := func(times int64) *actors.Totals {
		totals := &actors.Totals{Removed: map[string]int64{"expired": times}}
		fields := reflect.ValueOf(totals).Elem()
		for i := range fields.NumField() {
			if field := fields.Field(i); field.CanInt() {
				field.SetInt(times * int64(1+i))
			}
		}
		return totals
	}
	sum := filled(1)
	if addTotals(sum, filled(2)); !reflect.DeepEqual(sum, filled(3)) {
		t.Fatalf("got %+v, want %+v", sum, filled(3))
	}
}

func TestSeriesAreAddedAtTheNearestTime(t *testing.T) {
	sums := []Point{{At: 2000}, {At: 4000}, {At: 6000}, {At: 8000}, {At: 10_000}}
	addSeries(sums, []Point{{At: 6300, Pending: 1}, {At: 8300, Pending: 2}})
	if want := []Point{{At: 2000}, {At: 4000}, {At: 6000, Pending: 1}, {At: 8000, Pending: 2}, {At: 10_000, Pending: 2}}; !slices.Equal(sums, want) {
		t.Fatalf("got %+v, want %+v", sums, want)
	}
}

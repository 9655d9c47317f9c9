package cluster

import "testing"

func TestOneGroupsRefusalsDoNotHideAnothers(t *testing.T) {
	var b refusalBudget
	told := 0
	for b.take("storm", 1) {
		told++
	}
	if told != toldRefusals+ownRefusals || !b.take("quiet", 1) || !b.take("storm", 2) {
		t.Errorf("%d were told, and then too few", told)
	}
}

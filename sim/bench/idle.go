package bench

import (
	"fmt"
	"time"

	"actormq/sim/wire"
)

// empty measures a broker that has done nothing, as it comes up and when it has had time to settle.
func empty(b *broker) (Figures, error) {
	got := Figures{"start_memory_mb": b.memoryMB(), "startup_s": b.startup.Seconds()}
	b.pause(5 * time.Second)
	got["memory_mb"] = b.memoryMB()
	return got, nil
}

// idle connects 10,000 devices, 200 at a time, each with a persistent session and one subscription.
func idle(over transport) func(*broker) (Figures, error) {
	return func(b *broker) (Figures, error) {
		clients := make([]client, b.scaled(10000))
		defer closeAll(clients)
		before, cpu, load, began := b.memoryMB(), b.cpu(), loadCPU(), time.Now()
		err := inParallel(200, len(clients), func(i int) error {
			s, err := over(b)
			if err != nil {
				return err
			}
			if clients[i], err = s.logInMQTT(wire.Login{ClientID: fmt.Sprint("device", i)}, 1); err != nil {
				return err
			}
			return clients[i].subscribe(fmt.Sprintf("commands/%d", i))
		})
		if err != nil {
			return nil, err
		}
		count := float64(len(clients))
		got := Figures{
			"connects_per_s":  count / time.Since(began).Seconds(),
			"cpu_us":          float64((b.cpu() - cpu).Microseconds()) / count,
			"load_cpu_us":     float64((loadCPU() - load).Microseconds()) / count,
			"empty_memory_mb": before,
			"startup_s":       b.startup.Seconds(),
		}
		b.pause(3 * time.Second)
		got["kb_per_connection"] = (b.memoryMB() - before) * 1024 / count
		return got, nil
	}
}

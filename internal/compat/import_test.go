package compat

import "actormq/internal/server/migrate/kahadb/kahadbtest"

var importedBacklog = exhibit{
	name: "a finished import from ActiveMQ",
	early: func(w *world) {
		var old kahadbtest.Journal
		old.Add(kahadbtest.Numbered("imported", 7, "from ActiveMQ"))
		w.equal("the exit status", w.broker.Stop(), 0)
		w.run(nil, "migrate", "data", old.Save(w), "--data", w.broker.Data)
		w.broker.Restart()
	},
	check: func(w *world) {
		frame := w.stomp().subscribe("/queue/imported").take("from ActiveMQ")
		w.contains(string(frame.Header("message-id")), "old-1")
	},
}

package openwire

import (
	"fmt"
	"slices"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

var (
	tempQueueAdvisory = message.TopicNamed("ActiveMQ.Advisory.TempQueue")
	tempTopicAdvisory = message.TopicNamed("ActiveMQ.Advisory.TempTopic")
)

const (
	maxWatchers = 64 // on one connection
	// maxUnreadAdvisories is how far a watcher may fall behind. Its prefetch cannot hold
	// advisories back: the client refuses to reply to a destination that it has not heard of.
	maxUnreadAdvisories = 65_536
)

// watcher is a consumer of the advisories about temporary destinations. Every JMS connection has one.
type watcher struct {
	id     codec.ID
	topics []message.Destination
	credit int
}

func isNotTemporaryAdvisory(to message.Destination) bool {
	return to != tempQueueAdvisory && to != tempTopicAdvisory
}

func (p *protocol) watcher(key endpoint) *watcher {
	if i := slices.IndexFunc(p.watchers, func(w *watcher) bool { return endpointOf(w.id) == key }); i >= 0 {
		return p.watchers[i]
	}
	return nil
}

func (p *protocol) addWatcher(id codec.ID, topics []message.Destination) error {
	if len(p.watchers) >= maxWatchers {
		return fmt.Errorf("%w: a connection may have %d consumers of these advisories", actors.ErrQuota, maxWatchers)
	}
	w := &watcher{id: id, topics: topics, credit: maxUnreadAdvisories}
	p.watchers, p.newWatcher = append(p.watchers, w), w
	p.client.WatchTemporaries(p.adviseWatchers)
	p.newWatcher = nil
	return nil
}

func (p *protocol) removeWatchers(chosen func(endpoint) bool) {
	before := len(p.watchers)
	p.watchers = slices.DeleteFunc(p.watchers, func(w *watcher) bool { return chosen(endpointOf(w.id)) })
	if before > 0 && len(p.watchers) == 0 {
		p.client.WatchTemporaries(nil)
	}
}

func (p *protocol) adviseWatchers(to message.Destination, exists bool) {
	topic := tempTopicAdvisory
	if to.IsQueue() {
		topic = tempQueueAdvisory
	}
	for _, w := range p.watchers {
		if p.newWatcher != nil && p.newWatcher != w || !slices.Contains(w.topics, topic) {
			continue
		}
		if w != p.newWatcher {
			w.credit--
		}
		if w.credit < 0 {
			p.conn.Close(fmt.Errorf("%w: %d advisories are unacknowledged", actors.ErrQuota, maxUnreadAdvisories))
			return
		}
		p.lastSequence++
		id := codec.MessageID{Producer: codec.ID{Kind: codec.TypeProducerID, Connection: "ID:" + brokerName}, Sequence: p.lastSequence}
		p.write(&codec.MessageDispatch{Consumer: w.id, Message: codec.Message{
			Kind: codec.TypeMessage, ID: id, To: topic, JMSType: "Advisory",
			Data: &codec.DestinationInfo{Destination: readable(to), Remove: !exists},
		}})
	}
}

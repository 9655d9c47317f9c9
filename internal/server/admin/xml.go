package admin

import (
	"cmp"
	"encoding/xml"
	"iter"
	"net/http"
	"slices"
	"strings"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/base/printable"
)

// These are the XML pages of ActiveMQ's console, which Telegraf reads.

type xmlDestination struct {
	Name  string `xml:"name,attr"`
	Stats struct {
		Pending   int64 `xml:"size,attr"`
		Consumers int64 `xml:"consumerCount,attr"`
		Enqueued  int64 `xml:"enqueueCount,attr"`
		Dequeued  int64 `xml:"dequeueCount,attr"`
	} `xml:"stats"`
}

func newXMLDestination(name string, f actors.Figures) (d xmlDestination) {
	d.Name = printable.Line(name)
	d.Stats.Pending, d.Stats.Consumers, d.Stats.Enqueued, d.Stats.Dequeued = f.Pending, f.Consumers, f.Enqueued, f.Dequeued
	return d
}

type xmlSubscriber struct {
	ClientID     string `xml:"clientId,attr"`
	Name         string `xml:"subscriptionName,attr"`
	ConnectionID string `xml:"connectionId,attr"`
	Destination  string `xml:"destinationName,attr"`
	Selector     string `xml:"selector,attr"`
	Active       string `xml:"active,attr"`
	Stats        struct {
		Pending    int64 `xml:"pendingQueueSize,attr"`
		InFlight   int64 `xml:"dispatchedQueueSize,attr"`
		Dispatched int64 `xml:"dispatchedCounter,attr"`
		Enqueued   int64 `xml:"enqueueCounter,attr"`
		Dequeued   int64 `xml:"dequeueCounter,attr"`
	} `xml:"stats"`
}

func newXMLSubscriber(b actors.BacklogInfo) xmlSubscriber {
	s := xmlSubscriber{ClientID: printable.Line(b.Client), Name: printable.Line(cmp.Or(b.Subscription, b.Name)), ConnectionID: "NOTSET", Active: "no"}
	if b.Consumers > 0 {
		s.ConnectionID, s.Active = s.ClientID, "yes"
	}
	var topics []string
	for _, f := range b.ListFilters() {
		topics, s.Selector = append(topics, message.ParseDestination(f.Destination, message.Topic).Name), printable.Line(f.Selector)
	}
	s.Destination = printable.Line(strings.Join(topics, ","))
	s.Stats.Pending, s.Stats.Enqueued, s.Stats.Dequeued = b.Pending, b.Enqueued, b.Dequeued
	s.Stats.InFlight, s.Stats.Dispatched = b.Dispatched(), b.Acknowledged+b.Dispatched()
	return s
}

func queuesXML(r *request, g *actors.Group) error {
	lasting := where(g.Backlogs(actors.Queues, nil), func(b actors.BacklogInfo) bool { return b.Kind == "queue" })
	return replyXML(r, "queue", lasting, func(b actors.BacklogInfo) (string, xmlDestination) {
		return b.Name, newXMLDestination(b.Name, b.Figures)
	})
}

func topicsXML(r *request, g *actors.Group) error {
	return replyXML(r, "topic", g.Topics(nil), func(t actors.TopicInfo) (string, xmlDestination) { return t.Name, newXMLDestination(t.Name, t.Figures) })
}

func subscribersXML(r *request, g *actors.Group) error {
	return replyXML(r, "subscriber", g.Backlogs(actors.Subscribers, nil), func(b actors.BacklogInfo) (string, xmlSubscriber) { return b.Name, newXMLSubscriber(b) })
}

// replyXML lists an element for each item, by name, under the element's plural.
func replyXML[T, E any](r *request, element string, items iter.Seq[T], convert func(T) (name string, _ E)) error {
	type named struct {
		name  string
		value E
	}
	var all []named
	for item := range items {
		name, value := convert(item)
		all = append(all, named{name, value})
	}
	slices.SortFunc(all, func(a, b named) int { return strings.Compare(a.name, b.name) })
	r.w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	r.w.WriteHeader(http.StatusOK)
	// Only a client that has gone makes these fail.
	encoder, root := xml.NewEncoder(r.w), xml.StartElement{Name: xml.Name{Local: element + "s"}}
	encoder.Indent("", "  ")
	err := encoder.EncodeToken(root)
	for i := 0; i < len(all) && err == nil; i++ {
		err = encoder.EncodeElement(all[i].value, xml.StartElement{Name: xml.Name{Local: element}})
	}
	_, _ = encoder.EncodeToken(root.End()), encoder.Close()
	return nil
}

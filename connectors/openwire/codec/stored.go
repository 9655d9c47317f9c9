package codec

import (
	"errors"
	"fmt"
	"slices"

	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// ActiveMQ stores frames in the loose encoding too, in a version that nothing beside them states: 1 up to ActiveMQ 5.5, then 6, and
// since 5.12 the newest. Their layouts differ in length, so a frame reads to its very end in its own alone.
var storedVersions = [...]int{NewestVersion, 10, 6, 2, 1}

const typeSubscriptionInfo Type = 55

// SubscriptionInfo is how ActiveMQ stores a durable subscription.
type SubscriptionInfo struct {
	ClientID, Name, Selector string
	// Subscribed is what the client asked for, which may be a pattern or a list.
	Subscribed message.Destination
	NoLocal    bool // from version 11
}

// inAnyVersion tries the version that worked last, and then the others.
func (c *Codec) inAnyVersion(decode func() error) error {
	if c.Version == 0 {
		c.Version = NewestVersion
	}
	usual, err := c.Version, decode()
	if err == nil {
		return nil
	}
	for c.Version = range slices.Values(storedVersions[:]) {
		if decode() == nil {
			return nil
		}
	}
	c.Version = usual
	return err
}

// DecodeStored is Decode for a message that ActiveMQ has stored. It sets Version to the one that fits.
func (c *Codec) DecodeStored(frame []byte) (*Message, error) {
	if len(frame) <= sizeBytes || !StartsMessage(frame) {
		return nil, errors.New("it is not a message")
	}
	return &c.message, c.inAnyVersion(func() error {
		_, err := c.Decode(frame)
		return err
	})
}

// DecodeSubscription is DecodeStored for a subscription.
func (c *Codec) DecodeSubscription(frame []byte) (info SubscriptionInfo, err error) {
	err = c.inAnyVersion(func() error {
		c.reading, c.in, info = true, *javadata.NewReader(frame), SubscriptionInfo{}
		if c.in.Take(sizeBytes); Type(c.in.Byte()) != typeSubscriptionInfo {
			return errors.New("it is not a subscription")
		}
		if info.fields(c); len(c.in.Rest()) > 0 {
			c.in.Fail(errors.New("the frame goes on after the last field"))
		}
		if err := c.in.Err(); err != nil {
			return fmt.Errorf("malformed subscription: %w", err)
		}
		return nil
	})
	return info, err
}

func (x *SubscriptionInfo) fields(c *Codec) {
	c.text(&x.ClientID)
	c.destination(&x.Subscribed) // the one topic, which stands if the next is null
	c.text(&x.Selector)
	c.text(&x.Name)
	if c.Version >= 3 {
		c.destination(&x.Subscribed)
	}
	if c.Version >= 11 {
		c.bool(&x.NoLocal)
	}
}

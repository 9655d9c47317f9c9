package amqp

import (
	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

// A bare message is passed on as it came, but for two things that are the broker's to say:
// who sent it, and why it is a dead letter.

const userProperty = "JMSXUserID"

// Fields of the properties section (3.2.4).
const (
	userField   = 1
	expiryField = 8
)

// claimsUser reports whether the sender has named a user, in either place where JMS clients look.
func claimsUser(sections *amqpdata.Sections, h *message.Headers) bool {
	fields := sections.Properties.Items()
	fields.Skip(userField)
	_, asProperty := h.Properties.Get(userProperty)
	return asProperty || len(fields.Bytes()) > 0
}

// rewriteBare writes a bare message up to its body, with this user or none. Given a dead letter's
// properties, it adds them and drops the expiry time: JMS clients would drop the letter unseen.
func rewriteBare(w *amqpdata.Writer, sections *amqpdata.Sections, user string, deadLetter message.Properties) {
	if !sections.Properties.IsNull() || user != "" {
		list := w.Fields(amqpdata.Properties)
		for i, fields := 0, sections.Properties.Items(); fields.More() || i <= userField; i++ {
			switch v := fields.Next(); {
			case i == userField && user != "":
				w.Binary([]byte(user))
			case i == userField, i == expiryField && deadLetter != nil:
				w.Null()
			default:
				w.Copy(v)
			}
		}
		w.Close(list)
	}
	if !sections.ApplicationProperties.IsNull() || deadLetter != nil {
		w.Describe(amqpdata.ApplicationProperties)
		entries := w.Map()
		copyEntries(w, sections.ApplicationProperties, func(key amqpdata.Value) bool {
			name := new(amqpdata.Converter).Value(key).String()
			_, replaced := deadLetter.Get(name)
			return replaced || name == userProperty
		})
		w.Entries(deadLetter)
		w.Close(entries)
	}
}

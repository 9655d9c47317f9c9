package selector

import (
	"math"

	"actormq/internal/base/message"
)

// subject is what a selector is asked about.
type subject struct {
	*message.Message
	deliveryCount int
}

type evaluator func(subject) value

// junction is OR if the decisive value is yes, and AND if it is no.
func junction(decisive value, terms ...evaluator) evaluator {
	return func(s subject) value {
		result := booleanValue(decisive == no)
		for _, term := range terms {
			if v := term(s); v.kind != boolean {
				result = unknown
			} else if v.bits == decisive.bits {
				return decisive
			}
		}
		return result
	}
}

func negation(operand evaluator) evaluator {
	return func(s subject) value {
		if v := operand(s); v.kind == boolean {
			return booleanValue(v.bits == 0)
		}
		return unknown
	}
}

// relation is a set of the ways in which two values can stand to each other.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unequal // different, but not in order: NaN
)

var relations = map[string]relation{
	"=": equal, "<>": less | greater | unequal, "<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// comparison follows JMS: NULL makes it unknown, and values of unlike kinds make it false.
// As in ActiveMQ, two string properties have an order.
func comparison(operator string, left, right evaluator, convert bool) evaluator {
	wanted := relations[operator]
	ordering := operator != "=" && operator != "<>"
	return func(s subject) value {
		a, b := left(s), right(s)
		if convert {
			a, b = a.convertedTo(b.kind), b.convertedTo(a.kind)
		}
		switch {
		case a.kind == null || b.kind == null:
			return unknown
		case a.kind != b.kind || a.kind == opaque || ordering && a.kind == boolean:
			return no
		case a.isFloat || b.isFloat:
			return booleanValue(relate(a.float(), b.float())&wanted != 0)
		case a.kind == text:
			return booleanValue(relate(a.text, b.text)&wanted != 0)
		default:
			return booleanValue(relate(a.bits, b.bits)&wanted != 0)
		}
	}
}

func relate[T int64 | float64 | string](a, b T) relation {
	switch {
	case a < b:
		return less
	case a > b:
		return greater
	case a == b:
		return equal
	default:
		return unequal
	}
}

// arithmetic divides as ActiveMQ does, in floating point, so 7 / 2 is 3.5.
func arithmetic(operator byte, left, right evaluator) evaluator {
	return func(s subject) value {
		a, b := left(s), right(s)
		switch {
		case a.kind != number || b.kind != number:
			return unknown
		case operator == '/':
			return floatValue(a.float() / b.float())
		case operator == '%' && !a.isFloat && !b.isFloat && b.bits != 0:
			return integerValue(a.bits % b.bits)
		case operator == '%':
			return floatValue(math.Mod(a.float(), b.float()))
		case a.isFloat || b.isFloat:
			return floatValue(calculate(operator, a.float(), b.float()))
		default:
			return integerValue(calculate(operator, a.bits, b.bits))
		}
	}
}

func calculate[T int64 | float64](operator byte, a, b T) T {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	default:
		return a * b
	}
}

// concatenation is unknown past MaxBytes, so that a short selector cannot build a huge string.
func concatenation(left, right evaluator) evaluator {
	return func(s subject) value {
		a, b := left(s), right(s)
		if a.kind != text || b.kind != text || len(a.text)+len(b.text) > MaxBytes {
			return unknown
		}
		return textValue(a.text + b.text)
	}
}

// textTest is IN, LIKE or REGEX.
func textTest(operand evaluator, test func(string) bool) evaluator {
	return func(s subject) value {
		v := operand(s)
		if v.kind == null {
			return unknown
		}
		return booleanValue(v.kind == text && test(v.text))
	}
}

// field reads a header, or else a property.
func field(name string) evaluator {
	if header, ok := headers[name]; ok {
		return header
	}
	return func(s subject) value {
		property, _ := s.Head().Properties.Get(name)
		return propertyValue(property)
	}
}

var headers = map[string]evaluator{
	"JMSCorrelationID":  func(s subject) value { return optionalText(s.Head().CorrelationID) },
	"JMSExpiration":     func(s subject) value { return integerValue(s.Expires) },
	"JMSMessageID":      func(s subject) value { return textValue(s.PublicID()) },
	"JMSPriority":       func(s subject) value { return integerValue(int64(s.Priority)) },
	"JMSRedelivered":    func(s subject) value { return booleanValue(s.deliveryCount > 1) },
	"JMSReplyTo":        func(s subject) value { return optionalText(s.Head().ReplyTo.String()) },
	"JMSTimestamp":      func(s subject) value { return integerValue(s.Timestamp) },
	"JMSType":           func(s subject) value { return optionalText(s.Head().Type) },
	"JMSXDeliveryCount": func(s subject) value { return integerValue(int64(max(1, s.deliveryCount))) },
	"JMSXGroupID":       func(s subject) value { return optionalText(s.Head().GroupID) },
	"JMSXGroupSeq":      func(s subject) value { return integerValue(int64(s.Head().GroupSequence)) },
	"JMSXUserID":        func(s subject) value { return optionalText(s.Head().UserID) },
	"content-type":      func(s subject) value { return optionalText(s.Head().ContentType) },
	"JMSDeliveryMode": func(s subject) value {
		if s.Persistent {
			return textValue("PERSISTENT")
		}
		return textValue("NON_PERSISTENT")
	},
	// As in ActiveMQ, this is where the message was first sent, which lets a consumer pick among dead letters.
	"JMSDestination": func(s subject) value {
		if original := s.Head().Original; !original.IsZero() {
			return textValue(original.String())
		}
		return textValue(s.To.String())
	},
}

func optionalText(s string) value {
	if s == "" {
		return unknown
	}
	return textValue(s)
}

package body

import (
	"slices"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// amqpBytes joins the data sections, or gives a single value as text.
func amqpBytes(m *message.Message) (content []byte, err error) {
	sections, err := amqpdata.ReadSections(m.Body)
	if err != nil {
		return nil, err
	}
	converter := amqpdata.Converter{Limit: javadata.MaxValues}
	for v := range sections.BodyValues() {
		switch {
		case v.Type() < amqpdata.Binary || v.Type() > amqpdata.Symbol:
			content = append(content, converter.Value(v).String()...)
		case content == nil:
			content = slices.Clip(v.Bytes()) // so that a second section is appended to a copy
		default:
			content = append(content, v.Bytes()...)
		}
	}
	return content, converter.Err()
}

func amqpItems(m *message.Message) (items message.Properties, err error) {
	sections, err := amqpdata.ReadSections(m.Body)
	if err != nil {
		return nil, err
	}
	converter := amqpdata.Converter{Limit: javadata.MaxValues}
	for v := range sections.BodyValues() {
		items = converter.Append(items, v)
	}
	return items, converter.Err()
}

package events

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/scaler/scaler/internal/base/jsonout"
)

var errManyLabels = fmt.Errorf("has more than the limit of %d pairs", MaxLabels)

// readLabels takes a number or a boolean as the text that it is written as. A label that is null is absent, and
// labels that are all absent are nil.
func readLabels(value string) (map[string]string, error) {
	s := scanner{text: value}
	if !s.take('{') {
		return nil, mustBe(`an object such as {"team": "web"}`, value)
	}
	pairs, err := s.members(nil)
	if err != nil {
		return nil, fmt.Errorf("is not a JSON object: %w", err)
	}
	if pairs = slices.DeleteFunc(pairs, func(pair member) bool { return pair.value == jsonNull }); len(pairs) == 0 {
		return nil, nil
	}
	labels := map[string]string{}
	for _, pair := range pairs {
		text := pair.value
		if _, repeated := labels[pair.key]; repeated {
			err = errRepeated
		} else if text != "true" && text != "false" && !isNumber(text) {
			text, err = readString(text)
		}
		if err != nil {
			return nil, fmt.Errorf("entry %s %w", quote(pair.key), err)
		}
		labels[pair.key] = text
	}
	return labels, nil
}

func checkLabels(labels map[string]string) error {
	switch {
	case len(labels) == 0:
		return nil
	case len(labels) > MaxLabels:
		return errManyLabels
	}
	// Every worker must find the same fault first.
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		err := cmp.Or(checkText(key), checkText(labels[key]))
		switch {
		case key == "":
			return errors.New("has an empty key")
		case len(key) > MaxLabelKeyBytes:
			err = fmt.Errorf("has a key longer than the limit of %d bytes", MaxLabelKeyBytes)
		case len(labels[key]) > MaxLabelValueBytes:
			err = fmt.Errorf("has a value longer than the limit of %d bytes", MaxLabelValueBytes)
		}
		if err != nil {
			return fmt.Errorf("entry %s %w", quote(key), err)
		}
	}
	return nil
}

func appendLabels(out jsonout.Buffer, labels map[string]string) jsonout.Buffer {
	before := "{"
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		out, before = out.Text(before, key).Text(":", labels[key]), ","
	}
	return out.Raw("}")
}

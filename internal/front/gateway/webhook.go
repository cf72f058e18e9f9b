package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

const (
	maxWebhookBytes = 8 << 20
	// maxAlerts is more than fit in maxWebhookBytes as senders write them.
	maxAlerts = 50_000
)

// sentWebhook is the body that Alertmanager and Grafana send.
type sentWebhook struct {
	Alerts    alertList  `json:"alerts"`
	Status    labelValue `json:"status"`
	Truncated labelValue `json:"truncatedAlerts"`
}

type alertList []json.RawMessage

// UnmarshalJSON stops at the limit, since an alert of two bytes takes hundreds to answer.
func (l *alertList) UnmarshalJSON(data []byte) error {
	if *l = nil; data[0] != '[' {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, err := decoder.Token()
	for *l = (alertList{}); err == nil && decoder.More(); {
		if len(*l) == maxAlerts {
			return problemf(http.StatusRequestEntityTooLarge, "the body has more than the limit of %d alerts", maxAlerts)
		}
		var text json.RawMessage
		err = decoder.Decode(&text)
		*l = append(*l, text)
	}
	return err
}

func readWebhook(w http.ResponseWriter, r *http.Request) (sent sentWebhook, err error) {
	body, err := readBody(w, r, maxWebhookBytes)
	if err != nil {
		return sent, err
	}
	const form = `the body must be an Alertmanager or Grafana webhook, a JSON object with a list "alerts"`
	err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &sent)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return sent, problemf(http.StatusBadRequest, "%s: %v at byte %d", form, syntax, syntax.Offset)
	}
	if _, refused := errors.AsType[*problem](err); !refused && (err != nil || sent.Alerts == nil) {
		return sent, problemf(http.StatusBadRequest, form)
	}
	return sent, err
}

// omission tells of the alerts that a sender has left out of a webhook.
type omission struct {
	Truncated int    `json:"truncatedAlerts,omitempty"`
	Warning   string `json:"warning,omitempty"`
}

func (s sentWebhook) omission() omission {
	count, _ := strconv.Atoi(string(s.Truncated))
	if count <= 0 {
		return omission{}
	}
	return omission{Truncated: count, Warning: fmt.Sprintf(
		"the sender truncated its list: %d alerts left out neither claim nor release; set its max_alerts (in Grafana, Max alerts) to 0", count)}
}

package nodecall

import "time"

// BootstrapTimeout is how long a gateway waits for a node's secret.
const BootstrapTimeout = 10 * time.Second

// A reply with either of these headers, which are those of NATS's service API, is a failure and not a secret.
const (
	ErrorHeader     = "Nats-Service-Error"
	ErrorCodeHeader = "Nats-Service-Error-Code"
)

// CodeTooLarge says that the secret outgrew the responder's max_payload.
const CodeTooLarge = "413"

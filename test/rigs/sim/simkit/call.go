package simkit

import (
	"net/http"
	"time"
)

// Kind is a kind of operation, or a set of them joined with |.
type Kind uint8

// The kinds of operation. A request has exactly one.
const (
	FirstPage Kind = 1 << iota // the first page of a list of machines
	LaterPage                  // any other page of it
	Read                       // any other request that changes nothing
	Create                     // asks for machines, or sets a count
	Delete                     // deletes machines
	Update                     // any other change

	List  = FirstPage | LaterPage
	Write = Create | Delete | Update
	Any   = List | Read | Write
)

// Operation is what a request asks for.
type Operation struct {
	// Name is the API's own name for it.
	Name string
	Kind Kind
}

// Mutating tells whether the operation may change the cloud.
func (o Operation) Mutating() bool { return o.Kind&Write != 0 }

// Call is one request in the log.
type Call struct {
	Operation
	// At is when it arrived.
	At time.Time
	// Throttled is set if it was refused for its rate.
	Throttled bool
	// Status is that of the reply, whether or not it was delivered; 0 while there is none.
	Status int
}

// Count returns how many of the calls are of these kinds.
func Count(calls []Call, kinds Kind) (count int) {
	for _, call := range calls {
		if call.Kind&kinds != 0 {
			count++
		}
	}
	return count
}

// Moment is a point in the handling of a request.
type Moment string

// The moments at which a hook is called.
const (
	BeforeEffect Moment = "before"
	AfterEffect  Moment = "after" // the reply has not been sent yet
)

// API is one cloud's wire protocol. Each method may read the request's body afresh.
type API interface {
	// ServeHTTP checks the credential, has the effect and writes the reply.
	http.Handler
	// Classify names a request's operation. One that it does not know is a Read.
	Classify(*http.Request) Operation
	// WriteThrottled words the refusal of a request that could be served after retryAfter.
	WriteThrottled(w http.ResponseWriter, r *http.Request, retryAfter time.Duration)
	// WriteServerError words a failure with this 5xx status.
	WriteServerError(w http.ResponseWriter, r *http.Request, status int)
}

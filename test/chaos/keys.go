package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"
)

// callLine is the message that a worker logs as it sends a step.
const callLine = "calling the provider"

// loggedCall is what that line says of the step's arguments.
type loggedCall struct {
	Group, Step, Call string
	Count             int
}

// keyring finds keys that stood for two steps. It goes by the workers' logs, since no cloud need hear of the second:
// a provider answers it from what it knows of the first.
type keyring struct {
	alarm alarm

	mu     sync.Mutex
	calls  map[[2]string]loggedCall
	reused []string
}

// read takes a piece of a log. It passes over a line that is cut in two.
func (k *keyring) read(piece []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.calls == nil {
		k.calls = map[[2]string]loggedCall{}
	}
	for line := range bytes.Lines(piece) {
		var call loggedCall
		if !bytes.Contains(line, []byte(callLine)) || json.Unmarshal(line, &call) != nil {
			continue
		}
		key := [2]string{call.Group, call.Step}
		if before, seen := k.calls[key]; seen && before != call {
			why := fmt.Sprintf("%s: %s was the key of a %s of %d, and of a %s of %d", call.Group, call.Step, before.Call, before.Count, call.Call, call.Count)
			k.reused = append(k.reused, why)
			k.alarm.raise(why)
		}
		k.calls[key] = call
	}
}

// judge returns how many keys it has seen.
func (k *keyring) judge(v verdict) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.calls) == 0 {
		v[reusedKey] = []string{"no log has a line " + callLine + ", so no key was compared"}
	} else if len(k.reused) > 0 {
		v[reusedKey] = k.reused
	}
	return len(k.calls)
}

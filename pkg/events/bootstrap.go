package events

// BootstrapRequest is the plain JSON that a gateway sends when a claimed node asks for its secret. The reply's bytes go
// to the node as they are. A node may ask more than once.
type BootstrapRequest struct {
	Group string `json:"group"`
	// Source and Claim name the claim that holds the node.
	Source string `json:"source"`
	Claim  string `json:"claim"`
	// Pool is set if the claim is one of that pool's. The subject then has it in place of Group.
	Pool string `json:"pool,omitempty"`
	Node Node   `json:"node"`
}

// BootstrapSubject is where a gateway asks source for the secret of a node that it has claimed in a group or a pool.
func (n Namespace) BootstrapSubject(group, source string) string {
	return string(n) + ".bootstrap." + group + "." + Token(source)
}

package events

// BootstrapRequest is the plain JSON that a gateway sends when a claimed node asks for its secret. The reply's bytes go
// to the node as they are. A node may ask more than once.
type BootstrapRequest struct {
	Group string `json:"group"`
	// Source and Claim name the claim that holds the node.
	Source string `json:"source"`
	Claim  string `json:"claim"`
	Node   Node   `json:"node"`
}

// BootstrapSubject is where a gateway asks source for the secret of a node that it has claimed in group.
func (n Namespace) BootstrapSubject(group, source string) string {
	return string(n) + ".bootstrap." + group + "." + Token(source)
}

package awsauth

import "testing"

// containerURL only reads text, so none of these addresses is contacted.
func TestAContainersTokenIsNotSentAwayInTheClear(t *testing.T) {
	t.Parallel()
	for address, allowed := range map[string]bool{
		"": false, "http://agent.invalid/": false, "https://agent.invalid/": true, "http://[::1]:8/": true, "http://localhost/": true,
	} {
		if _, err := containerURL("", address); (err == nil) != allowed {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

package simkit

import (
	"time"

	"github.com/scaler/scaler/pkg/providers"
	"github.com/scaler/scaler/pkg/providers/providertest"
)

// Harness adds two groups to a fresh cloud and returns it as a back end for the providers' suite, with every
// optional case. settleTime must cover the cloud's list lag. The caller closes the cloud.
func Harness(c Cloud, driver providers.Driver, settleTime time.Duration) providertest.Harness {
	var groups [2]providers.Group
	spec := c.Spec
	var userData func(providers.Group, string) string
	if carrier, ok := c.(Carrier); ok {
		spec, userData = carrier.CheckInSpec, func(_ providers.Group, id string) string { return carrier.UserData(id) }
	}
	for i, name := range []string{"alpha", "beta"} {
		c.AddGroup(name)
		groups[i] = providers.Group{Name: name, Spec: spec(name)}
	}
	return providertest.Harness{
		Driver:    driver,
		Account:   providers.Account{Name: "sim", Values: c.Account(), Endpoint: c.URL(), SettleTime: settleTime},
		Groups:    groups,
		Inventory: func(g providers.Group) []string { return c.Inventory(g.Name) },
		Parallel:  true,
		PageSize:  c.PageSize(),
		Requests:  func() int { return len(c.Calls()) },
		LoseReply: func() { c.Inject(Fault{On: Create | Delete, Do: LoseReply}) },
		SetStock: func(g providers.Group, left int) providers.Group {
			c.SetStock(g.Name, left)
			return g
		},
		BreakCredential: c.Revoke,
		BreakPage:       func() { c.Inject(Fault{On: LaterPage, Do: Fail, Count: Always}) },
		UserData:        userData,
		Secrets:         c.Secrets(),
	}
}

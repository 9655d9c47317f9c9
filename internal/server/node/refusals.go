package node

import (
	"cmp"
	"regexp"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/server/auth"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

// loginRefused logs a refusal here, and has it kept wherever its group is served.
func (c *Core) loginRefused(r actors.Refusal, credentials *conn.Credentials) {
	if credentials != nil {
		c.attribute(&r, credentials)
	}
	group := c.groupNamed(r.Group)
	if group == nil {
		r.Group = ""
	}
	c.Broker.LogRefusal(r)
	if group == nil || c.Member == nil || !c.Member.PassOnRefusal(group, r) {
		c.Broker.KeepRefusal(r)
	}
}

// tokenShape finds a JWT that a client has given as its user name, by mistake.
var tokenShape = regexp.MustCompile(`eyJ[\w-]{8,}\.[\w.=-]+`)

// attribute gives a refusal the group and the user that its client claimed to be. One that names
// a group which does not exist stays with its listener's group, if there is one, under the whole name.
func (c *Core) attribute(r *actors.Refusal, claimed *conn.Credentials) {
	r.User = tokenShape.ReplaceAllLiteralString(cmp.Or(r.User, auth.CertificateLogin(claimed.Peer)), "(a token)")
	if group, user := config.SplitLogin(r.User, claimed.Peer.Group); c.groupNamed(group) != nil {
		r.Group, r.User = group, user
	}
}

func (c *Core) groupNamed(name string) *directory.Group {
	group, _ := c.Directory.Group(name)
	return group
}

package actors

import (
	"actormq/actors/internal/client"
	"actormq/actors/mail"
)

// Client is one connection's dealings with its group, and all that a connector needs of this package.
// It is part of the connection's actor. Most of its methods are client.Client's, whose package says what they keep to.
type Client struct {
	*connection
	group *Group
}

type connection = client.Client

// Connect starts a login. done runs later, once it is complete.
// ref is the connection's actor, which passes the Client its letters and calls Flush.
// After an error, from either, the connection must be closed.
func (g *Group) Connect(ref *mail.Ref, wire Wire, login Login, done func(Welcome, error)) (*Client, error) {
	c, err := client.Connect(g.state, ref, wire, login, done)
	if err != nil {
		return nil, err
	}
	return &Client{c, g}, nil
}

// Group returns the client's group.
func (c *Client) Group() *Group { return c.group }

// Tx gathers sends and acknowledgements, in memory, and commits them as one batch.
// A refusal of any of them makes the commit fail.
type Tx struct{ *transaction }

type transaction = client.Tx

func wrapTx(tx *client.Tx, err error) (*Tx, error) {
	if tx == nil {
		return nil, err
	}
	return &Tx{tx}, err
}

// Begin opens a local transaction. It rolls back if the client closes first.
func (c *Client) Begin() (*Tx, error) { return wrapTx(c.connection.Begin()) }

// BeginBranch opens an XA branch, or joins the open one with this xid. Use AfterAcks to confirm it.
func (c *Client) BeginBranch(xid string) (*Tx, error) { return wrapTx(c.connection.BeginBranch(xid)) }

// Branch returns the XA branch with this xid that the client may add work to, or nil. Tx.Commit commits it in one phase.
func (c *Client) Branch(xid string) *Tx {
	tx, _ := wrapTx(c.connection.Branch(xid), nil)
	return tx
}

// Publish adds a send by the client c. An error also dooms the transaction.
func (tx *Tx) Publish(c *Client, request Send) error {
	return tx.transaction.Publish(c.connection, request)
}

// Commit writes the transaction, in order with the other sends of the client c.
// If done gets an error, the transaction has been rolled back.
func (tx *Tx) Commit(c *Client, done func(error)) { tx.transaction.Commit(c.connection, done) }

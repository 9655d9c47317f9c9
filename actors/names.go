package actors

import (
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/client"
	"actormq/actors/internal/errs"
	"actormq/actors/internal/manage"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/actors/internal/refusal"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
	"actormq/internal/base/selector"
	"actormq/persistence"
)

// The names that connectors and the server use, each documented where it is defined.

// What an operator allows.
type (
	Settings     = policy.Settings
	Quota        = policy.Quota
	Limits       = policy.Limits
	Affinity     = backlog.Affinity
	Outcome      = policy.Outcome
	Policy       = policy.Policy
	Disposal     = policy.Disposal
	Route        = policy.Route
	VirtualTopic = policy.VirtualTopic
	Subscriber   = policy.Subscriber
	Bridge       = policy.Bridge
	BridgeTopic  = policy.BridgeTopic
	Action       = policy.Action
	Access       = policy.Access
	Revocable    = policy.Revocable
	Expiring     = policy.Expiring
	UserList     = policy.UserList
)

// Their values.
const (
	Hold                       = policy.Hold
	Refuse                     = policy.Refuse
	DropOldest                 = policy.DropOldest
	DeadLetter                 = policy.DeadLetter
	DropNewest                 = policy.DropNewest
	ByTopic                    = backlog.ByTopic
	BySender                   = backlog.BySender
	DeadLetterIt               = policy.DeadLetterIt
	DropIt                     = policy.DropIt
	Read                       = policy.Read
	Write                      = policy.Write
	Create                     = policy.Create
	DefaultDuplicateWindow     = policy.DefaultDuplicateWindow
	DefaultSlowSubscriberBytes = policy.DefaultSlowSubscriberBytes
	DefaultMemoryBytes         = policy.DefaultMemoryBytes
	DefaultDeadLetterQueue     = policy.DefaultDeadLetterQueue
	BridgePrefix               = policy.BridgePrefix
	DefaultRetryDelay          = policy.DefaultRetryDelay
	DefaultRetryMaxDelay       = policy.DefaultRetryMaxDelay
)

// What a connector deals in.
type (
	Login          = state.Login
	SessionOptions = state.SessionOptions
	Will           = record.Will
	Welcome        = client.Welcome
	Wire           = client.Wire
	Send           = client.Send
	Mark           = record.Handshake
	Subscription   = client.Subscription
	Filter         = record.Filter
	Retained       = state.Retained
	Consumer       = client.Consumer
	Delivery       = client.Delivery
	Copy           = state.Copy
	Answer         = client.Answer
	Tag            = client.Tag
	Span           = client.Span
	Refusal        = refusal.Refusal
	Request        = refusal.Request
	RefusalKind    = refusal.Kind
	Traffic        = state.Traffic
)

// Their values.
const (
	Forever            = state.Forever
	MaxDestinations    = client.MaxDestinations
	NoKeepAlive        = state.NoKeepAlive
	LoggingIn          = refusal.Login
	Sending            = refusal.Send
	Subscribing        = refusal.Subscribe
	RetainedAlways     = state.RetainedAlways
	RetainedIfNew      = state.RetainedIfNew
	RetainedNever      = state.RetainedNever
	Held               = client.Held
	Consumed           = client.Consumed
	NotNow             = client.NotNow
	Skipped            = client.Skipped
	AllSeen            = client.AllSeen
	ConnectionAdvisory = state.ConnectionAdvisory
	CrashedUnderLock   = state.CrashedUnderLock
)

// ReasonFor returns the word under which a refusal for this cause is counted.
func ReasonFor(cause error) string { return refusal.ReasonFor(cause) }

// IsReported reports whether an error has been through Client.Refused, and so is in the log.
func IsReported(err error) bool { return client.IsReported(err) }

// One is the span of one delivery.
func One(tag Tag) Span { return client.One(tag) }

// Through is the span of a delivery and all before it.
func Through(tag Tag) Span { return client.Through(tag) }

// What operators ask and are told.
type (
	Search           = manage.Search
	Family           = manage.Family
	Figures          = manage.Figures
	BacklogInfo      = manage.BacklogInfo
	FilterInfo       = manage.FilterInfo
	ConsumerInfo     = manage.ConsumerInfo
	TopicInfo        = manage.TopicInfo
	ClientInfo       = manage.ClientInfo
	Disconnect       = manage.Disconnect
	Departure        = state.Departure
	SubscriptionInfo = manage.SubscriptionInfo
	Totals           = manage.Totals
	HoldInfo         = manage.Hold
	Waiter           = manage.Waiter
	BacklogLimits    = manage.BacklogLimits
	Use              = manage.Use
	QuotaUse         = manage.QuotaUse
	Page             = manage.Page
	Stored           = manage.Stored
	Choice           = manage.Choice
	Result           = manage.Result
	Count            = manage.Count
	Deletion         = manage.Deletion
	ScheduledChoice  = manage.ScheduledChoice
	ScheduleInfo     = record.ScheduleInfo
	Receiver         = manage.Receiver
	TraceQuery       = manage.TraceQuery
	TraceAnswer      = manage.TraceAnswer
	Direction        = manage.Direction
	Story            = manage.Story
	Event            = manage.Event
	Removal          = manage.Removal
)

// Shortlist picks, from their outlines, the items that a long list describes.
type Shortlist[T any] = manage.Shortlist[T]

// Detail is how much a Shortlist needs in an outline.
type Detail = manage.Detail

// The details.
const (
	WithName    = manage.WithName
	WithPending = manage.WithPending
	WithNumbers = manage.WithNumbers
)

// The directions of a TraceQuery.
const (
	ToClient   = manage.ToClient
	FromClient = manage.FromClient
)

// StoredRemovals is how many records of removals a group keeps.
const StoredRemovals = record.StoredRemovals

// The families of backlog.
const (
	Queues      = manage.Queues
	Subscribers = manage.Subscribers
	AllBacklogs = manage.AllBacklogs
)

// ParseSelector is selector.Parse for operators, who cannot tell a number from a header that has no type.
func ParseSelector(text string) (*selector.Selector, error) { return manage.ParseSelector(text) }

// CompareStories puts the latest first.
func CompareStories(a, b Story) int { return manage.CompareStories(a, b) }

// Recount makes a group's totals agree with the records that a repair could save. It returns the
// batch that does so, and a line for the operator on each queue that it changes. The group must not be running.
func Recount(store persistence.Handle, now time.Time) (persistence.Batch, []string, error) {
	return record.Recount(store, now)
}

// StoredMessage returns the message that a group's record holds whole, or nil if it holds none.
func StoredMessage(stored persistence.Entry) *message.Message { return record.MessageIn(stored) }

// The causes of a refusal or of a closed connection. Every error of this package wraps one.
var (
	ErrInvalid         = errs.ErrInvalid
	ErrBadSelector     = errs.ErrBadSelector
	ErrBadName         = errs.ErrBadName
	ErrNotFound        = errs.ErrNotFound
	ErrInUse           = errs.ErrInUse
	ErrClientIDInUse   = errs.ErrClientIDInUse
	ErrDenied          = errs.ErrDenied
	ErrQuota           = errs.ErrQuota
	ErrTakenOver       = errs.ErrTakenOver
	ErrEvicted         = errs.ErrEvicted
	ErrShutdown        = errs.ErrShutdown
	ErrInternal        = errs.ErrInternal
	ErrMessageTooLarge = errs.ErrMessageTooLarge
	// ErrKeepAlive is an ErrInvalid.
	ErrKeepAlive = errs.ErrKeepAlive
	// ErrGroupMoved is an ErrInternal.
	ErrGroupMoved = errs.ErrGroupMoved
)

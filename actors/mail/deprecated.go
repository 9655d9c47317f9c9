package mail

// Earlier names, for programs that use them.
type (
	// Deprecated: use FailureHandler.
	Mourner = FailureHandler
	// Deprecated: use Activate.
	Wake = Activate
	// Deprecated: implement PassivationHandler.
	Sleeper interface{ Rested() }
)

// Deprecated: use Passive.
const Asleep = Passive

// Deprecated: use Activate.
func (r *Ref) Wake() { r.Activate() }

// Deprecated: use Active.
func (r *Ref) Awake() bool { return r.Active() }

// Deprecated: use Passivate.
func (r *Ref) Rest() { r.Passivate() }

// Deprecated: use AllowPassivation.
func (r *Ref) MayRest(may bool) { r.AllowPassivation(may) }

// Deprecated: use PassivateIfUnused.
func (r *Ref) RestIfUnused() { r.PassivateIfUnused() }

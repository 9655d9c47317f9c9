package state

// Sharing is for an import, which writes while no group runs. It says whether a message with so many
// copies is stored once, and how much of its size each copy then leaves to the shared message.
func Sharing(size, copies int) (savedBytes int32, share bool) {
	if !worthSharing(size, copies) {
		return 0, false
	}
	return int32(size - stubBytes), true
}

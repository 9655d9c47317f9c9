package node

// StartWith is Start with the test's own way to open the store.
var StartWith = start

// Package compat holds a data folder and a backup of each released format, and the tests that
// every later version must pass on them. See "Compatibility" in docs/storage.md.
package compat

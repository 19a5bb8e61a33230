// Package e2e holds the tests that run kdigest as a user would. The test binary is
// also the program under test, so the race detector and the guest cover both.
package e2e

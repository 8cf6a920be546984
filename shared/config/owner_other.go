//go:build !unix

package config

// ShareOwner does nothing here, where a new file takes its folder's permissions.
func ShareOwner(string, string) error { return nil }

package settings

import "github.com/opence-serverless/master/shared/routes"

// NeverReserve is the value of reserved_concurrency that leaves every function in the account's pool.
const NeverReserve = -1

// Reserved returns the Lambda instances that a row's requests are sure of and limited to, or 0 if they
// draw on the account's pool. Jobs always draw on that pool, which requests then can't use up.
func (f *File) Reserved(row routes.Function) int {
	switch {
	case len(row.Paths) == 0 || f.ReservedConcurrency == NeverReserve:
		return 0
	case f.ReservedConcurrency > 0:
		return f.ReservedConcurrency
	}
	return shares(row) * f.InstancesPerShare
}

// Shares returns how many shares of the account's concurrency the master's functions have together.
func (f *File) Shares() (total int) {
	for _, row := range f.Functions() {
		total += shares(row)
	}
	return total
}

func shares(row routes.Function) int {
	switch {
	case len(row.Paths) == 0:
		return 0
	case row.Name == routes.Publish.Name: // a whole fleet may restart at once
		return 10
	case row.Name == routes.List.Name:
		return 4
	}
	return 1
}

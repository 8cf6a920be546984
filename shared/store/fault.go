package store

import "errors"

// The faults that a back end can recognise. Its error then wraps one. Their texts may be shown to anyone.
var (
	ErrDiskFull  = errors.New("the database's disk is full")
	ErrLocked    = errors.New("another program has locked the database")
	ErrDiskError = errors.New("the database's file can't be written, or is damaged")
	ErrThrottled = errors.New("DynamoDB is throttling the master")
	ErrDenied    = errors.New("DynamoDB denies the master access")
	ErrNoTable   = errors.New("a DynamoDB table is missing")
)

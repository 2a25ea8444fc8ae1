package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/weirq/weir/internal/cli/remote"
	"github.com/weirq/weir/internal/cli/rows"
)

// Exit codes follow sysexits.h, as exec targets do: a target that runs
// `weir submit` passes on "the job is wrong" and "try later" unchanged.
const (
	exitFailed = 1
	// ExitUsage is for a wrong command line.
	ExitUsage       = 64
	exitBadData     = 65
	exitNotFound    = 66
	exitUnavailable = 69
	exitFull        = 75
	exitForbidden   = 77
	exitInterrupted = 130
)

// ExitCode returns the exit code for a command's error.
func ExitCode(err error) int {
	if coded, ok := errors.AsType[*exitError](err); ok {
		return coded.code
	}
	if problem, ok := errors.AsType[*remote.Problem](err); ok {
		return exitForStatus(problem.Status)
	}
	if _, ok := errors.AsType[*rows.FileError](err); ok {
		return exitBadData
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, remote.ErrUnreachable):
		return exitUnavailable
	case errors.Is(err, remote.ErrInterrupted):
		return exitInterrupted
	}
	return exitFailed
}

func exitForStatus(status int) int {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return exitBadData
	case http.StatusUnauthorized, http.StatusForbidden:
		return exitForbidden
	case http.StatusUpgradeRequired:
		return ExitUsage
	case http.StatusNotFound:
		return exitNotFound
	case http.StatusTooManyRequests:
		return exitFull
	}
	if status >= 500 {
		return exitUnavailable
	}
	return exitFailed
}

type exitError struct {
	error
	code int
}

func (e *exitError) Unwrap() error { return e.error }

// exitWith gives err, if any, an exit code.
func exitWith(code int, err error) error {
	if err == nil {
		return nil
	}
	return &exitError{error: err, code: code}
}

func usagef(format string, args ...any) error {
	return exitWith(ExitUsage, fmt.Errorf(format, args...))
}

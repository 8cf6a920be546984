package lambda

import (
	"io"
	"log/slog"
)

// NewLog returns a log of JSON lines, whose level and msg the alarms match.
func NewLog(w io.Writer, level slog.Leveler) *slog.Logger {
	// Lambda takes a line in which it finds no timestamp as INFO, whatever its level.
	rename := func(groups []string, attr slog.Attr) slog.Attr {
		if len(groups) == 0 && attr.Key == slog.TimeKey {
			attr.Key = "timestamp"
		}
		return attr
	}
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: rename}))
}

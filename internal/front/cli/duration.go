package cli

import (
	"github.com/spf13/pflag"

	"github.com/scaler/scaler/internal/base/span"
)

// takeDays lets a duration flag read all that [span.Parse] does.
func takeDays(flag *pflag.Flag) {
	if flag.Value.Type() != "duration" {
		return
	}
	flag.Value = withDays{flag.Value}
	if flag.DefValue == "0s" {
		flag.DefValue = "0" // pflag's help leaves this out for any type, and "0s" only for its own
	}
}

type withDays struct{ pflag.Value }

func (w withDays) Set(text string) error {
	parsed, err := span.Parse(text)
	if err != nil {
		return err
	}
	return w.Value.Set(parsed.String())
}

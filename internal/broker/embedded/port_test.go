package embedded

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestNoTwoProcessesGetTheSamePort(t *testing.T) {
	// By chance alone, two draws of so many would share about nine.
	const count, asChild = 400, "SCALER_TEST_PRINT_PORTS"
	var ports []string
	for range count {
		port, err := FreePort()
		if err != nil {
			t.Fatal(err)
		}
		ports = append(ports, fmt.Sprint(port))
	}
	if os.Getenv(asChild) != "" {
		fmt.Println(strings.Join(ports, " "))
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), asChild+"=1")
	out, err := child.Output()
	if err != nil {
		t.Fatal(err, string(out))
	}
	line, _, _ := strings.Cut(string(out), "\n")
	ports = append(ports, strings.Fields(line)...)
	slices.Sort(ports)
	if distinct := len(slices.Compact(ports)); distinct != 2*count {
		t.Errorf("%d of %d ports are distinct", distinct, 2*count)
	}
}

package proc

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	// stragglerGrace is how long the programs that a command left behind may still write.
	stragglerGrace = time.Second
	largestPipe    = 1 << 20
)

// Collect calls run, which starts cmd and waits for it. Then its Stdout and Stderr, which must be set, have all that it wrote,
// even if a program that it left behind keeps them open. exec's WaitDelay would drop what a busy host had not let us read in time.
func Collect(cmd *exec.Cmd, run func() error) error {
	outputs := map[io.Writer]*output{} // Streams that share a writer share a pipe, which keeps their order.
	defer func() {
		deadline := time.Now().Add(stragglerGrace)
		for _, o := range outputs {
			o.finish(deadline)
		}
	}()
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		if outputs[*stream] == nil {
			o, err := newOutput(*stream)
			if err != nil {
				return err
			}
			outputs[*stream] = o
		}
		*stream = outputs[*stream].write
	}
	return run()
}

// output is a pipe that is being copied to a writer.
type output struct {
	read, write *os.File
	to          io.Writer
	copied      chan error
}

func newOutput(to io.Writer) (_ *output, err error) {
	o := &output{to: to, copied: make(chan error, 1)}
	if o.read, o.write, err = os.Pipe(); err != nil {
		return nil, err
	}
	go func() {
		_, err := io.Copy(o.to, o.read)
		o.copied <- err
	}()
	return o, nil
}

// finish copies until the pipe ends, or else until the deadline and then what waits in it.
func (o *output) finish(deadline time.Time) {
	defer func() { _ = o.read.Close() }()
	_, _ = o.write.Close(), o.read.SetReadDeadline(deadline)
	if <-o.copied == nil {
		return
	}
	raw, _ := o.read.SyscallConn() // It fails only for a nil file.
	_ = raw.Control(func(fd uintptr) {
		rest := make([]byte, largestPipe)
		if n, _ := syscall.Read(int(fd), rest); n > 0 { // It does not block.
			_, _ = o.to.Write(rest[:n])
		}
	})
}

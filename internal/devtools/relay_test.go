package devtools

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/simlock/simlock/internal/must"
)

func TestABrowserThatIsGoneBeforeTheFirstCommandIsNoFaultOfTheRelay(t *testing.T) {
	unread, to, err := os.Pipe()
	must.Succeed(t, errors.Join(err, unread.Close()))
	from, silent := io.Pipe()
	defer func() { _, _ = to.Close(), silent.Close() }()
	must.Succeed(t, serve(nil, from, to))
}

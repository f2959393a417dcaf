package sameuser

import (
	"os"
	"testing"

	"github.com/simlock/simlock/internal/must"
)

func TestTheTablesAgreeWithTheKernelsAnswer(t *testing.T) {
	eachKindOfConnection(t, func(t *testing.T, c connection) {
		asked, err := ask(c)
		must.Succeed(t, err)
		must.Equal(t, "owner", int(asked.uid), os.Geteuid())
		listed, err := lookUp(c)
		must.Succeed(t, err)
		must.Equal(t, "socket", listed, asked)
	})
}

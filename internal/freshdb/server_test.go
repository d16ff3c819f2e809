package freshdb

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stintq/stint/internal/localpg"
	_ "github.com/stintq/stint/internal/localpg/download" // for a machine with no Postgres
)

// A process finds its server once, so each case needs a process.
func TestAMissingServerFailsTheTestWithTheFix(t *testing.T) {
	if os.Getenv("STINT_TEST_CHILD") != "" {
		Empty(t)
		return
	}
	t.Parallel()
	notPostgres := httptest.NewUnstartedServer(nil)
	notPostgres.Config.ConnState = func(conn net.Conn, _ http.ConnState) { _ = conn.Close() }
	notPostgres.Start()
	defer notPostgres.Close()

	for address, want := range map[string]string{
		"":                 `; run "stint dev"`,
		"password=hunter2": "must look like postgres://",
		"postgres://me:hunter2@" + notPostgres.Listener.Addr().String(): `; run "stint dev"`,
	} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "STINT_TEST_CHILD=1", "STINT_PG_BIN="+t.TempDir(), "TEST_DATABASE_URL="+address)
		output, err := child.CombinedOutput()
		if got := string(output); err == nil || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gave %v and\n%swant a failure with %q and no password", address, err, got, want)
		}
	}
}

func TestThePrivateServerNeedsNoTestMain(t *testing.T) {
	t.Parallel()
	bin, err := localpg.BinDir(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command(os.Args[0], "-test.run=^TestAMissingServerFailsTheTestWithTheFix$")
	child.Env = append(os.Environ(), "STINT_TEST_CHILD=1", "STINT_PG_BIN="+bin, "TEST_DATABASE_URL=")
	if output, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

package system

import (
	"context"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/weirq/weir/internal/proctest"
	"github.com/weirq/weir/loadtest/peers/internal/rig"
)

// postgresSettings keep every commit durable, and keep checkpoints and disk reads out of a run.
var postgresSettings = []string{
	"fsync=on", "synchronous_commit=on",
	"shared_buffers=2GB", "wal_buffers=64MB", "max_wal_size=16GB", "checkpoint_timeout=1h",
	"wal_level=minimal", "max_wal_senders=0", "jit=off", "unix_socket_directories=",
}

// startPostgres returns the URL of a new, empty database.
func startPostgres(ctx context.Context, r *rig.Rig) (string, error) {
	data := filepath.Join(r.Dir, "postgres")
	if err := makePostgresDir(data); err != nil {
		return "", err
	}
	initdb, err := postgresCommand("initdb", "--pgdata", data, "--username", "postgres", "--auth", "trust", "--no-sync", "--no-locale", "--encoding", "UTF8")
	if err != nil {
		return "", err
	}
	if _, err := Finish(ctx, r, initdb); err != nil {
		return "", err
	}
	addr := r.Addr()
	host, port, _ := net.SplitHostPort(addr)
	args := []string{"-D", data, "-h", host, "-p", port}
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	command, err := postgresCommand("postgres", args...)
	if err != nil {
		return "", err
	}
	server := r.Add(command)
	r.Cleanup(func() {
		// SIGKILL would leave its shared memory behind.
		if server.Signal(syscall.SIGQUIT) == nil {
			_, _ = server.Wait(context.WithoutCancel(ctx))
		}
	})
	return "postgres://postgres@" + addr + "/postgres?sslmode=disable&pool_max_conns=16", rig.Launch(ctx, server, "ready to accept connections")
}

// PostgreSQL refuses to run as root, so root runs it as this user.
const postgresUser = "nobody"

func postgresCommand(name string, args ...string) (proctest.Command, error) {
	program, err := find(name, "postgresql")
	if err != nil || os.Geteuid() != 0 {
		return proctest.Command{Name: name, Executable: program, Args: args}, err
	}
	setpriv, err := find("setpriv", "util-linux")
	args = append([]string{"--reuid", postgresUser, "--regid", "nogroup", "--clear-groups", "--pdeathsig", "QUIT", program}, args...)
	return proctest.Command{Name: name, Executable: setpriv, Args: args}, err
}

func makePostgresDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil || os.Geteuid() != 0 {
		return err
	}
	owner, err := user.Lookup(postgresUser)
	if err != nil {
		return err
	}
	uid, err := strconv.Atoi(owner.Uid)
	if err != nil {
		return err
	}
	if err := os.Chmod(filepath.Dir(dir), 0o711); err != nil {
		return err
	}
	return os.Chown(dir, uid, -1)
}

package runtime

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// User is an account to run a command as. Nil stands for this process's own.
type User struct {
	name, home string
	credential *syscall.Credential // nil for the user that this process runs as
}

// LookupUser finds a user in /etc/passwd, by name or else by id, and its groups in /etc/group. It fails if this
// process may not become that user.
func LookupUser(name string) (*User, error) {
	account, err := user.Lookup(name)
	if _, notNumber := strconv.ParseUint(name, 10, 32); err != nil && notNumber == nil {
		account, err = user.LookupId(name)
	}
	if err != nil {
		return nil, fmt.Errorf("there is no user %q in /etc/passwd; give a name or a uid from there", name)
	}
	u := &User{name: account.Username, home: account.HomeDir}
	if account.Uid == strconv.Itoa(os.Geteuid()) {
		return u, nil
	}
	if !hasCapability(unix.CAP_SETUID) || !hasCapability(unix.CAP_SETGID) {
		return nil, fmt.Errorf("to run a command as %s takes root, or CAP_SETUID and CAP_SETGID; use sudo, or leave out -u", u.name)
	}
	groups, err := account.GroupIds()
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, malformed := strconv.ParseUint(text, 10, 32)
		ids, err = append(ids, uint32(id)), errors.Join(err, malformed)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the groups of %s: %w", u.name, err)
	}
	u.credential = &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}
	return u, nil
}

// identity returns what a command of the user runs with. The environment is this process's, changed as su(1) does.
func (u *User) identity() (*syscall.Credential, []string) {
	if u == nil {
		return nil, os.Environ()
	}
	kept := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "HOME" || name == "USER" || name == "LOGNAME"
	})
	return u.credential, append(kept, "HOME="+u.home, "USER="+u.name, "LOGNAME="+u.name)
}

// hasCapability reports whether a capability is in this process's effective set.
func hasCapability(capability uint) bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[capability/32].Effective&(1<<(capability%32)) != 0
}

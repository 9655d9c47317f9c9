package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/config"
	"actormq/internal/server/password"
)

func init() { commands = append(commands, userCommand) }

// users are the user commands.
type users struct{ *remote }

func userCommand() *cobra.Command {
	cmd := family("user", "Add, change and delete the users of a group")
	u := users{addRemote(cmd)}
	cmd.AddCommand(
		u.editCommand("add", "Add a user", u.add),
		u.editCommand("change", "Change a user's password, roles or rules", func(login string, p patch) error {
			if len(p) == 0 {
				return errNoChange
			}
			return u.change(login, p, "changed")
		}),
		&cobra.Command{
			Use: "list [GROUP]", Short: "List the users of one group, or of all", Args: cobra.MaximumNArgs(1),
			RunE: func(_ *cobra.Command, groups []string) error { return u.list(groups) },
		},
		named("show GROUP:USER", "Show a user's roles and rules", func(login string) error {
			return atUser(u, login, client.Request{}, describeAsYAML)
		}),
		named("suspend GROUP:USER", "Disconnect a user and refuse its logins", func(login string) error {
			return u.change(login, suspension(true), "suspended")
		}),
		named("resume GROUP:USER", "End a user's suspension", func(login string) error {
			return u.change(login, suspension(false), "resumed")
		}),
		named("delete GROUP:USER", "Disconnect a user and delete it; its queues and sessions stay", func(login string) error {
			return atUser(u, login, client.Request{Method: http.MethodDelete}, func(p *page, _ struct{}) {
				p.line("deleted the user %s", login)
			})
		}),
		hashCommand(),
	)
	return cmd
}

// split takes a plain USER to be of --group, or else of the operator's own group, or else of the default one.
func (u users) split(login string) (group, name string, _ error) {
	home := cmp.Or(u.options.Group, os.Getenv("ACTORMQ_GROUP"))
	if group, name = config.SplitLogin(login, home); home != "" || name != login {
		return group, name, nil
	}
	operator, err := ask[struct{ Group string }](u.remote, client.Request{Path: "/whoami"})
	return cmp.Or(operator.Group, group), name, err
}

// atUser makes a request about one user, and shows the answer.
func atUser[T any](u users, login string, request client.Request, describe func(*page, T)) error {
	group, name, err := u.split(login)
	if err != nil {
		return err
	}
	request.Path = groupPath(group) + "/users/" + segment(name)
	return show(u.remote, request, describe)
}

func (u users) change(login string, p patch, done string) error {
	return atUser(u, login, client.Request{Method: http.MethodPatch, Body: p}, u.report(done))
}

func (u users) report(done string) func(*page, admin.User) {
	return func(p *page, user admin.User) {
		u.warn(user.Warnings)
		p.line("%s the user %s:%s", done, user.Group, user.Name)
	}
}

func (u users) add(login string, p patch) error {
	_, hasPassword := p["password"]
	if _, hasHash := p["password_hash"]; !hasPassword && !hasHash {
		if !term.IsTerminal(int(os.Stdin.Fd())) {
			return errors.New("give the user --password-stdin, or --no-password if it logs in by certificate")
		}
		hash, err := readPassword(u.cmd)
		if err != nil {
			return err
		}
		setKey(p, "password_hash", hash)
	}
	group, name, err := u.split(login)
	if err != nil {
		return err
	}
	setKey(p, "name", name)
	return show(u.remote, client.Request{Method: http.MethodPost, Path: groupPath(group) + "/users", Body: p}, u.report("added"))
}

func (u users) editCommand(verb, short string, send func(login string, p patch) error) *cobra.Command {
	var (
		shared                patchFlags
		fromInput, noPassword bool
		cmd                   *cobra.Command
	)
	cmd = named(verb+" GROUP:USER", short, func(login string) error {
		p, err := readPatch[config.User](&shared)
		if err != nil {
			return err
		}
		p.setFlag(cmd.Flag("role"))
		p.setFlag(cmd.Flag("roles"))
		p.setFlag(cmd.Flag("password-hash"))
		if noPassword {
			p["password_hash"] = nil
		} else if fromInput {
			hash, err := readPassword(cmd)
			if err != nil {
				return err
			}
			setKey(p, "password_hash", hash)
		}
		return send(login, p)
	})
	flags := cmd.Flags()
	flags.BoolVar(&fromInput, "password-stdin", false, "read the password from standard input; only its hash is sent")
	flags.String("password-hash", "", "the password's `hash`, as from mosquitto_passwd")
	flags.BoolVar(&noPassword, "no-password", false, "the user logs in by client certificate alone")
	flags.String("role", "", "its `role` over its group on the HTTP port: admin, read-only or none")
	flags.String("roles", "", "the `names` of the group's roles whose rules it gets, with commas between them, or none")
	shared.add(flags)
	cmd.MarkFlagsMutuallyExclusive("password-stdin", "password-hash", "no-password")
	return cmd
}

func (u users) list(groups []string) error {
	if len(groups) == 0 {
		all, err := askAll[struct{ Name string }](u.remote, "/groups")
		if err != nil {
			return err
		}
		for _, g := range all.Items {
			groups = append(groups, g.Name)
		}
	}
	all := admin.Users{Items: []admin.User{}}
	for _, group := range groups {
		some, err := askAll[admin.User](u.remote, groupPath(group)+"/users")
		if err != nil {
			return err
		}
		all.Items, all.Total = append(all.Items, some.Items...), all.Total+some.Total
	}
	if u.json {
		return printJSON(u.remote, all)
	}
	p := newPage(u.cmd.OutOrStdout())
	p.row("USER", "STATE", "LOGIN", "ROLE", "RULES", "FROM", "ROLES")
	for _, user := range all.Items {
		login := "certificate"
		if user.HasPassword {
			login = "password"
		}
		var roles []string
		for _, role := range user.Roles {
			roles = append(roles, string(role))
		}
		p.row(user.Group+":"+user.Name, activity(user.Suspended), login, cmp.Or(string(user.Role), "-"), strconv.Itoa(len(user.Rules)), string(user.Origin),
			cmp.Or(strings.Join(roles, ","), "-"))
	}
	return p.flush()
}

func activity(suspended bool) string {
	if suspended {
		return "suspended"
	}
	return "active"
}

func hashCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "hash", Short: "Read a password from standard input, and print its hash for the configuration file", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			hash, err := readPassword(cmd)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), hash)
			}
			return err
		},
	}
	cmd.Flags().Bool("password-stdin", true, "accepted for likeness with the other commands")
	return cmd
}

// readPassword takes a new password from standard input, unseen if that is a terminal, and hashes it.
func readPassword(cmd *cobra.Command) (_ password.Hash, err error) {
	var typed []byte
	if input := int(os.Stdin.Fd()); term.IsTerminal(input) {
		cmd.PrintErr("New password: ")
		typed, err = term.ReadPassword(input)
		cmd.PrintErrln()
	} else {
		typed, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), 2*password.MaxBytes))
	}
	secret := strings.TrimRight(strings.TrimPrefix(string(typed), "\uFEFF"), "\r\n")
	if err := cmp.Or(err, password.Check(secret)); err != nil {
		return "", err
	}
	if strings.Contains(secret, "\n") {
		return "", errors.New("standard input holds more than one line; give the password alone")
	}
	return password.New(secret), nil
}

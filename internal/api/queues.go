package api

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/queue/spec"
)

func (s *Server) listQueues(c *call) error {
	queues, err := s.client.Queues(c.r.Context())
	queues = slices.DeleteFunc(queues, func(q spec.Queue) bool { return !c.grant.Covers(q.Name) })
	return c.answer(body.Queues{Queues: orEmpty(queues)}, err)
}

func (s *Server) getQueue(c *call) error {
	return c.answer(s.client.Queue(c.r.Context(), c.queue))
}

func (s *Server) putQueue(c *call) error {
	data, err := s.readSettings(c)
	if err != nil {
		return err
	}
	settings, err := spec.ParseSettings(data)
	if err != nil {
		return err
	}
	q, created, err := s.client.Put(c.r.Context(), c.queue, settings)
	if err != nil {
		return err
	}
	s.tallies.of(c.queue)
	if created {
		return c.reply(http.StatusCreated, q)
	}
	return c.reply(http.StatusOK, q)
}

func (s *Server) patchQueue(c *call) error {
	patch, err := s.readSettings(c)
	if err != nil {
		return err
	}
	return c.answer(s.client.Patch(c.r.Context(), c.queue, patch))
}

func (s *Server) readSettings(c *call) ([]byte, error) {
	data, err := c.readJSON()
	if err != nil {
		return nil, err
	}
	return data, s.checkLinks(c, data)
}

func (s *Server) deleteQueue(c *call) error {
	text := cmp.Or(c.query.Get("force"), "false")
	force, err := strconv.ParseBool(text)
	if err != nil {
		return spec.Errorf(spec.Invalid, "force %.40q is not true or false: write ?force=true to delete the queue with its jobs", text)
	}
	if err = s.client.Delete(c.r.Context(), c.queue, force); err == nil {
		s.tallies.forget(c.queue)
	}
	return c.acknowledge(err)
}

func (s *Server) pause(c *call) error {
	key, err := c.readKey()
	if err == nil {
		err = s.client.Pause(c.r.Context(), c.queue, key)
	}
	if err != nil {
		return err
	}
	return s.getQueue(c)
}

func (s *Server) resume(c *call) error {
	key, err := c.readKey()
	if err == nil {
		err = s.client.Resume(c.r.Context(), c.queue, key)
	}
	if err != nil {
		return err
	}
	return s.getQueue(c)
}

func (s *Server) purge(c *call) error {
	key, err := c.readKey()
	if err != nil {
		return err
	}
	cancelled, err := s.client.Purge(c.r.Context(), c.queue, key)
	return c.answer(body.Purged{Cancelled: cancelled}, err)
}

// readKey returns the key that a call is narrowed to, or "" for the whole queue.
// A key that is given but empty is most likely a script's unset variable.
func (c *call) readKey() (string, error) {
	given, err := decodeChoice[body.Key](c)
	if err != nil {
		return "", err
	}
	if c.r.Header["Weir-Key"] != nil {
		return "", spec.Errorf(spec.Invalid, "the Weir-Key header is for submits: write ?key= to narrow this call to one key")
	}
	if c.query.Has("key") {
		if given.Key != nil && *given.Key != c.query.Get("key") {
			return "", spec.Errorf(spec.Invalid, "the query and the body name different keys: give the key once")
		}
		given.Key = new(c.query.Get("key"))
	}
	switch {
	case given.Key == nil:
		return "", nil
	case *given.Key == "":
		return "", spec.Errorf(spec.Invalid, "the key is empty: name one, or leave it out to mean the whole queue")
	default:
		return *given.Key, nil
	}
}

func (s *Server) keys(c *call) error {
	limit, err := c.number("limit", 20, 1, body.MaxPage)
	if err != nil {
		return err
	}
	keys, err := s.client.Keys(c.r.Context(), c.queue, int(limit))
	return c.answer(spec.Keys{Busiest: orEmpty(keys.Busiest), Held: orEmpty(keys.Held)}, err)
}

func (s *Server) history(c *call) error {
	since, err := c.number("since", 0, 0, math.MaxInt64)
	if err != nil {
		return err
	}
	now := time.Now().Unix()
	seconds, err := s.client.History(c.r.Context(), c.queue)
	seconds = slices.DeleteFunc(seconds, func(second spec.Second) bool { return second.Unix < since })
	return c.answer(body.History{Seconds: orEmpty(seconds), Now: now}, err)
}

func (s *Server) getBudget(c *call) error {
	if err := s.checkBudgets(c); err != nil {
		return err
	}
	return c.answer(s.client.Budget(c.r.Context(), c.r.PathValue("budget")))
}

func (s *Server) patchBudget(c *call) error {
	if err := s.checkBudgets(c); err != nil {
		return err
	}
	patch, err := c.readJSON()
	if err != nil {
		return err
	}
	return c.answer(s.client.PatchBudget(c.r.Context(), c.r.PathValue("budget"), patch))
}

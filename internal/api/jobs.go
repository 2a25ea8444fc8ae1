package api

import (
	"github.com/weirq/weir/internal/api/body"
	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue/spec"
)

func (s *Server) job(c *call) error {
	return c.answer(s.client.Job(c.r.Context(), c.queue, c.r.PathValue("id")))
}

func (s *Server) cancelJob(c *call) error {
	id := c.r.PathValue("id")
	return c.answer(spec.Status{ID: id, State: jobs.Cancelled}, s.client.Cancel(c.r.Context(), c.queue, id))
}

func (s *Server) listDead(c *call) error {
	limit, err := c.number("limit", 100, 1, body.MaxPage)
	if err != nil {
		return err
	}
	page, err := s.client.Dead(c.r.Context(), c.queue, c.query.Get("cursor"), int(limit))
	page.Jobs = orEmpty(page.Jobs)
	for i := range page.Jobs {
		page.Jobs[i].Payload = orEmpty(page.Jobs[i].Payload)
	}
	return c.answer(page, err)
}

func (s *Server) replayDead(c *call) error {
	chosen, err := decodeChoice[body.IDs](c)
	if err != nil {
		return err
	}
	if chosen.IDs == nil {
		return c.answer(s.client.ReplayAll(c.r.Context(), c.queue))
	}
	return c.answer(s.client.Replay(c.r.Context(), c.queue, chosen.IDs))
}

func (s *Server) deleteDead(c *call) error {
	chosen, err := decodeChoice[body.IDs](c)
	if err != nil {
		return err
	}
	var reply body.Deleted
	if chosen.IDs == nil {
		reply.Deleted, err = s.client.DeleteAllDead(c.r.Context(), c.queue)
	} else {
		reply.Deleted, err = s.client.DeleteDead(c.r.Context(), c.queue, chosen.IDs)
	}
	return c.answer(reply, err)
}

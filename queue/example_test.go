package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/weirq/weir/jobs"
	"github.com/weirq/weir/queue"
	"github.com/weirq/weir/shaper"
)

// open embeds a broker in a temporary directory. With a broker of its own, a program calls [queue.Connect].
func open() (client *queue.Client, cleanUp func()) {
	dir, err := os.MkdirTemp("", "weir")
	if err != nil {
		log.Fatal(err)
	}
	if client, err = queue.Embed(context.Background(), dir, queue.Options{}); err != nil {
		log.Fatal(err)
	}
	return client, func() {
		_ = client.Close()
		_ = os.RemoveAll(dir)
	}
}

// A repeated idempotency key makes no second job, and a full queue refuses.
func ExampleClient_Submit() {
	ctx := context.Background()
	client, cleanUp := open()
	defer cleanUp()

	if err := client.Declare(ctx, "sms", queue.Settings{Rate: shaper.PerSecond(100), Capacity: 2}); err != nil {
		log.Fatal(err)
	}
	for _, to := range []string{"+15550100", "+15550101", "+15550100", "+15550102"} {
		_, err := client.Submit(ctx, "sms", jobs.Request{Payload: []byte(to), IdempotencyKey: "welcome " + to})
		if errors.Is(err, queue.ErrFull) {
			fmt.Println(to, err)
		} else if err != nil {
			log.Fatal(err)
		} else {
			fmt.Println(to, "is stored")
		}
	}
	// Output:
	// +15550100 is stored
	// +15550101 is stored
	// +15550100 is stored
	// +15550102 queue "sms" is full, at its capacity of 2 jobs: retry later, or raise capacity
}

// However many processes run this worker, together they start 100 jobs a second.
func ExampleClient_Work() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client, cleanUp := open()
	defer cleanUp()

	if err := client.Declare(ctx, "sms", queue.Settings{Rate: shaper.PerSecond(100)}); err != nil {
		log.Fatal(err)
	}
	if _, err := client.Submit(ctx, "sms", jobs.Request{Payload: []byte("hello")}); err != nil {
		log.Fatal(err)
	}
	err := client.Work(ctx, "sms", func(_ context.Context, job jobs.Job) error {
		fmt.Printf("attempt %d: %s\n", job.Attempt, job.Payload)
		if job.Attempt == 1 {
			return errors.New("the line is busy")
		}
		stop()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// attempt 1: hello
	// attempt 2: hello
}

// A job that can never succeed is dead at once, and is kept with its error.
func ExampleClient_Lease() {
	ctx := context.Background()
	client, cleanUp := open()
	defer cleanUp()

	if err := client.Declare(ctx, "sms", queue.Settings{Rate: shaper.Unlimited}); err != nil {
		log.Fatal(err)
	}
	id, err := client.Submit(ctx, "sms", jobs.Request{Payload: []byte("555")})
	if err != nil {
		log.Fatal(err)
	}
	leased, err := client.Lease(ctx, "sms", 10, time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	for _, job := range leased {
		outcome := jobs.Permanent(fmt.Errorf("%s is not a phone number", job.Payload))
		if err := client.Settle(ctx, "sms", job.Lease, outcome); err != nil {
			log.Fatal(err)
		}
	}
	status, err := client.Job(ctx, "sms", id)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: %s\n", status.State, status.LastError)
	// Output: dead: 555 is not a phone number
}

// Every process that names this limiter shares each user's allowance.
func ExampleClient_Limiter() {
	client, cleanUp := open()
	defer cleanUp()

	logins, err := client.Limiter("logins", shaper.Spec{Algorithm: shaper.SlidingWindow, Rate: shaper.PerHour(2)})
	if err != nil {
		log.Fatal(err)
	}
	for _, user := range []string{"user-1", "user-1", "user-1", "user-2"} {
		decision, err := logins.Take(context.Background(), user, 1)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(user, decision.Allowed)
	}
	// Output:
	// user-1 true
	// user-1 true
	// user-1 false
	// user-2 true
}

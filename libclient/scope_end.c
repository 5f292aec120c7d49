#include "libclient/scope_end.h"

/* A scope that stayed on the CPU is a long one from here on. */
#define LONG_SCOPE_US 100

/* What it has seen since it was last resumed. */
static struct sample latest_stretch(const struct frame *frame, struct sample sample)
{
	const struct off_cpu *before = &frame->span.totals.off_cpu;

	if (!frame->is_resumed)
		return sample;
	sample.value -= frame->span.value;
	if (sample.watched) {
		sample.off_cpu.switches -= before->switches;
		sample.off_cpu.off_ns -= before->off_ns;
		sample.off_cpu.wait_ns -= before->wait_ns;
		sample.off_cpu.sleep_ns -= before->sleep_ns;
	}
	return sample;
}

static struct segment_scope describe(const struct thread *thread, const struct frame *frame,
				     const struct sample *stretch, const struct stamp *now)
{
	const struct off_cpu *off_cpu = &stretch->off_cpu;

	return (struct segment_scope){
		.item = { sizeof(struct segment_scope), ITEM_SCOPE,
			  (uint8_t)frame->path->record.type, frame->path->stat },
		.last = (uint32_t)(thread->scopes.last_id - frame->id),
		.start = frame->started_at,
		.value = stretch->value,
		.elapsed = saturating_sub(now->ticks, frame->started_at),
		.watched = stretch->watched,
		.syscall = watch_sleep_syscall(&thread->clocks.state->position, off_cpu->sleep_ns),
		.off_cpu = { off_cpu->switches, off_cpu->off_ns, off_cpu->wait_ns,
			     off_cpu->sleep_ns },
	};
}

static void add_off_cpu(const struct frame *frame, const struct off_cpu *off_cpu)
{
	const struct frame *parent = frame->outer->is_folded ? frame->outer->first : frame->outer;
	struct path_notes *notes = path_notes(frame->path);

	if (frame->is_folded || frame->path == parent->path ||
	    !(off_cpu->switches | off_cpu->off_ns))
		return;
	path_add_off_cpu(frame->path, off_cpu);
	if (notes->parent_id != parent->id)
		notes->off_cpu = (struct segment_off_cpu){ 0 };
	notes->parent_id = parent->id;
	off_cpu_cells_add(&notes->off_cpu, off_cpu);
}

/* The id comes last, since a longjmp may cut this short. */
static void note_long_scope(struct recent *recent, uint64_t id, const struct segment_scope *scope)
{
	struct long_scope *slot = &recent->long_scopes[recent->long_count++ % RECENT_LONG_SCOPES];

	STORE(slot->id, 0);
	compiler_barrier();
	slot->scope = *scope;
	PUBLISH(slot->id, id);
}

/* `calls` is 0 if the scope goes on. */
static void account(struct thread *thread, struct segment_shard *shard,
		    const struct sample *stretch, const struct stamp *now, uint64_t calls)
{
	struct frame *frame = thread->scopes.top;
	struct recent *recent = &thread->recent;
	struct segment_scope scope = describe(thread, frame, stretch, now);
	bool is_long = scope.off_cpu.switches || scope.elapsed >= LONG_SCOPE_US * ticks_per_us();
	struct claim claim = { thread->times_on[frame->is_elapsed], frame->span.mark,
			       stretch->value, frame };
	uint64_t self = claim_self(thread, &claim, now->value);
	uint64_t time = frame_path_time(frame, shard, stretch->value, self);

	INCREASE(shard->self, self);
	path_add(frame->path, calls, time, self, stretch->watched ? 0 : calls);
	add_off_cpu(frame, &stretch->off_cpu);
	recent_note(recent,
		    &(struct recent_scope){
			    frame->id, thread->scopes.last_id | (calls ? 0 : RECENT_GOES_ON),
			    frame->path, is_long ? 0 : frame->started_at, scope.value, time });
	if (is_long)
		note_long_scope(recent, frame->id, &scope);
}

void scope_end(struct thread *thread, struct segment_shard *shard, const struct sample *sample,
	       const struct stamp *now, bool is_slow)
{
	struct sample stretch = latest_stretch(thread->scopes.top, *sample);

	if (is_slow) {
		struct segment_scope call = describe(thread, thread->scopes.top, sample, now);

		kept_calls_offer(thread, &call);
	}
	account(thread, shard, &stretch, now, 1);
}

void scope_pause(struct thread *thread, struct segment_shard *shard, const struct sample *sample,
		 const struct stamp *now)
{
	struct sample stretch = latest_stretch(thread->scopes.top, *sample);

	account(thread, shard, &stretch, now, 0);
}

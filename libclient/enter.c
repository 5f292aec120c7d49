/* Entering scopes. */
#include "libclient/get.h"
#include "libclient/region.h"
#include "libclient/settings.h"

#undef cyclestat_enter

/* The timer at a stamp. A cycle counter's state was renewed at most some 100 us before it. */
ALWAYS_INLINE uint64_t ticks_at(const struct clock_state *state, enum timebase_id timebase,
				uint64_t now)
{
	const struct clock_source *source = &state->timebases[timebase].source;

	return likely(!source->index) ? now - source->offset : state->renewed_at;
}

/* Undoes a push, so that ids count the scopes that were really entered. */
static SELDOM bool take_back(struct scope_stack *stack)
{
	uint64_t id = stack->top->id;

	/* A signal handler may have taken later ids, and then this one is spent. */
	__atomic_compare_exchange_n(&stack->last_id, &id, id - 1, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	scopes_pop(stack);
	return false;
}

/*
 * `span` is NULL for a macro's scope, which uses its frame's. With `if_plain` it does less, and
 * only for a scope that has no traits.
 */
ALWAYS_INLINE bool enter_quickly(struct thread *thread, const struct clock_state *state,
				 struct span *span, struct cyclestat *stat,
				 const struct scope_place *place, bool if_plain)
{
	struct scope_stack *stack = &thread->scopes;
	struct frame *frame = stack->top->inner;
	struct stat_use *use = &thread->uses[stat->index];
	const struct frame *same = if_plain ? NULL : use->open;
	enum timebase_id timebase = if_plain ? TIMEBASE_THREAD : (enum timebase_id)stat->timebase;

	if (if_plain && unlikely(use->open || stat->timebase || recent_is_due(stack->last_id)))
		return false;

	struct segment_path *path =
		same ? same->path : path_find(&thread->paths, stack->top->child_key, stat->index);

	if (unlikely(!frame || !path) ||
	    !frame_push(stack, frame, use, path, if_plain ? NULL : stat, place))
		return false;
	if (!span)
		span = &frame->span;
	if (unlikely(!start_quickly(thread, state, span, stat, timebase)))
		return take_back(stack);
	span->mark = unclaimed_at(if_plain ? thread->scope_times : thread->times_on[timebase],
				  span->value);
	frame_note_start(frame, span->mark, ticks_at(state, timebase, span->value), same);
	return true;
}

static bool can_nest(const struct cyclestat *stat)
{
	return stat_refusal(stat) == NOT_DROPPED && stat->kind == KIND_TIME;
}

/* Gives the thread, if there is one. The token is 0 if the scope has no frame. */
static SELDOM struct thread *enter_slowly(struct span *span, struct cyclestat *stat,
					  const struct scope_place *place)
{
	thread_check_in();

	struct thread *thread = thread_get();
	struct frame *frame = NULL;

	*place->token = 0;
	if (thread && can_nest(stat)) {
		scopes_drop_abandoned(&thread->scopes, place);
		frame = scopes_push(thread, stat, place);
	}
	if (frame && !span)
		span = &frame->span;
	if (span)
		start_in_any_case(thread, span, stat);
	if (frame)
		frame_note_start(frame, span->mark, ticks_now(), frame->is_folded);
	return thread;
}

/* The scope may have traits, and the top one may be of the same function, or abandoned. */
static bool enter_after_checks(struct span *span, struct cyclestat *stat,
			       const struct scope_place *place)
{
	struct thread *thread = current_thread;

	if (!stat || !thread_is_live(thread))
		return false;
	if (!scopes_top_is_caller(&thread->scopes, place->sp, place->cfa) ||
	    thread->scopes.top->place.token == place->token)
		scopes_drop_abandoned(&thread->scopes, place);
	if (recent_is_due(thread->scopes.last_id))
		recent_make_room(thread);

	const struct clock_state *state = LOAD(thread->clocks.quick);

	return state && enter_quickly(thread, state, span, stat, place, false);
}

static OUT_OF_LINE void enter_carefully(struct span *span, struct cyclestat *stat, uintptr_t cfa,
					const void *return_address, uintptr_t sp)
{
	struct scope_place place = { &span->scope, sp, cfa, return_address };

	if (!enter_after_checks(span, stat, &place))
		enter_slowly(span, stat, &place);
}

static OUT_OF_LINE void enter(struct span *span, struct cyclestat *stat, uintptr_t cfa,
			      const void *return_address, uintptr_t sp)
{
	struct thread *thread = current_thread;
	const struct clock_state *state = LOAD(thread->clocks.quick);

	if (unlikely(!span))
		return;

	struct scope_place place = { &span->scope, sp, cfa, return_address };

	/* A span that is not the function's own variable may stay open after it returns. */
	if ((uintptr_t)span - sp >= cfa - sp) {
		place.cfa = sp + 1;
		place.return_address = NULL;
	}
	span->home = span;
	if (unlikely(!state || !stat || !scopes_top_is_caller(&thread->scopes, sp, place.cfa) ||
		     thread->scopes.top->place.token == place.token ||
		     !enter_quickly(thread, state, span, stat, &place, true)))
		enter_carefully(span, stat, place.cfa, place.return_address, sp);
}

void cyclestat_enter_from(struct cyclestat_span *scope, struct cyclestat *stat, const void *frame,
			  const void *return_address)
{
	enter((struct span *)scope, stat, (uintptr_t)frame, return_address, STACK_POSITION());
}

void cyclestat_enter(struct cyclestat_span *scope, struct cyclestat *stat)
{
	enter((struct span *)scope, stat, STACK_POSITION(), NULL, STACK_POSITION());
}

void cyclestat_enter_site(struct cyclestat_span *scope, struct cyclestat_site *site)
{
	enter((struct span *)scope, site_stat(site), STACK_POSITION(), NULL, STACK_POSITION());
}

static OUT_OF_LINE void open_carefully(struct cyclestat_block *block, struct cyclestat_site *site,
				       uintptr_t cfa, const void *return_address, uintptr_t sp)
{
	struct scope_place place = { &block->id, sp, cfa, return_address };
	struct thread *thread = current_thread;

	block->stat = site_stat(site);
	if (!enter_after_checks(NULL, block->stat, &place))
		thread = enter_slowly(NULL, block->stat, &place);
	block->owner = thread ? thread->serial : 0;
}

void cyclestat_block_open(struct cyclestat_block *block, struct cyclestat_site *site,
			  const void *frame, const void *return_address)
{
	struct scope_place place = { &block->id, STACK_POSITION(), (uintptr_t)frame,
				     return_address };
	struct thread *thread = current_thread;
	const struct clock_state *state = LOAD(thread->clocks.quick);
	struct cyclestat *stat = ACQUIRE(site->stat);

	block->stat = stat;
	block->owner = thread->serial;
	if (unlikely(!state || !stat ||
		     !scopes_top_is_caller(&thread->scopes, place.sp, place.cfa) ||
		     !enter_quickly(thread, state, NULL, stat, &place, true)))
		open_carefully(block, site, place.cfa, return_address, place.sp);
}

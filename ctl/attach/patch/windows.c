/*
 * On x86 a jump takes five bytes, so it often displaces a hook's neighbours too. A call never
 * moves, since its return address must stay inside the function, where the unwind tables describe
 * it.
 */
#include "common/base/saturate.h"
#include "ctl/attach/memory.h"
#include "ctl/attach/patch/sites.h"
#include "patcher/protocol.h"

#define DONOR_SIZE ((size_t)2 * PATCH_JUMP_SIZE)

static bool are_joinable(const struct placed_step *before, const struct placed_step *after)
{
	return !(after->roles & ROLE_REACHED) && !before->is_dead && step_flows_on(&before->step) &&
	       !before->step.is_fixed && !after->step.is_fixed;
}

/* How many spare bytes there are in a row, up to a jump's worth. */
static size_t room_at(const struct survey *survey, uint64_t address)
{
	size_t size = 0;

	while (size < survey->arch->jump_size &&
	       (survey_marks(survey, address + size) & (BYTE_SPARE | BYTE_TAKEN)) == BYTE_SPARE)
		size++;
	return size;
}

static uint64_t start_of(const struct sites *sites, const struct window *window)
{
	return sites->steps[window->first].step.address;
}

/* `floor` is the first step that no other window has. Padding is left for relays if it can be. */
static struct window widen(const struct survey *survey, const struct sites *sites, size_t step,
			   size_t floor)
{
	const struct placed_step *steps = sites->steps;
	struct window window = { .first = step, .end = step + 1, .size = steps[step].step.length };

	while (window.size < survey->arch->jump_size) {
		if (window.end < sites->step_count &&
		    are_joinable(&steps[window.end - 1], &steps[window.end]))
			window.size += steps[window.end++].step.length;
		else if (window.first > floor &&
			 are_joinable(&steps[window.first - 1], &steps[window.first]))
			window.size += steps[--window.first].step.length;
		else
			break;
	}
	if (window.size < survey->arch->jump_size)
		window.size = (size_t)min_u64(
			survey->arch->jump_size,
			window.size + room_at(survey, start_of(sites, &window) + window.size));
	return window;
}

/* Into the last window, if that saves either from being too small. */
static bool merge(const struct survey *survey, struct sites *sites, const struct window *window)
{
	struct window *last = sites->window_count ? &sites->windows[sites->window_count - 1] : NULL;

	if (!last || last->end != window->first ||
	    min_u64(last->size, window->size) >= survey->arch->jump_size ||
	    last->size + window->size > PATCH_SITE_SIZE_MAX ||
	    !are_joinable(&sites->steps[last->end - 1], &sites->steps[window->first]))
		return false;
	last->end = window->end;
	last->size += window->size;
	return true;
}

/* The lowest, since the functions after this one have yet to take the padding that they need. */
static bool find_relay(struct survey *survey, const struct sites *sites, struct window *window)
{
	uint64_t from = start_of(sites, window) + PATCH_SHORT_JUMP_SIZE;

	for (int distance = INT8_MIN; window->size >= PATCH_SHORT_JUMP_SIZE && distance <= INT8_MAX;
	     distance++) {
		if (room_at(survey, from + (uint64_t)distance) == survey->arch->jump_size) {
			window->relay = from + (uint64_t)distance;
			survey_mark_all(survey, window->relay, survey->arch->jump_size, BYTE_TAKEN);
			return true;
		}
	}
	return false;
}

/* Plain steps from this one on, with room for a jump and a relay; or a window that is too small. */
static struct window donor_at(const struct survey *survey, const struct sites *sites, size_t first)
{
	const struct placed_step *steps = sites->steps;
	struct window donor = { .first = first, .end = first, .is_donor = true };

	while (donor.size < DONOR_SIZE && donor.end < sites->step_count) {
		const struct placed_step *next = &steps[donor.end];

		if (next->step.flow != FLOW_NEXT || next->step.is_fixed || next->step.is_padding ||
		    survey_marks(survey, next->step.address) & BYTE_TAKEN ||
		    (donor.size && !are_joinable(next - 1, next)))
			break;
		donor.size += steps[donor.end++].step.length;
	}
	return donor;
}

/* Code that is built without optimisation has no padding. */
static bool make_relay(struct survey *survey, struct sites *sites, size_t index)
{
	struct window *window = &sites->windows[index];
	uint64_t from = start_of(sites, window) + PATCH_SHORT_JUMP_SIZE;

	if (!sites->knows_all_targets || window->size < PATCH_SHORT_JUMP_SIZE)
		return false;
	for (size_t i = window->first - (size_t)min_u64(window->first, INT8_MAX);
	     i < sites->step_count && i < window->first + INT8_MAX; i++) {
		struct window donor = donor_at(survey, sites, i);
		uint64_t relay = start_of(sites, &donor) + PATCH_JUMP_SIZE;

		if (donor.size < DONOR_SIZE || relay - from != (uint64_t)(int8_t)(relay - from))
			continue;
		survey_mark_all(survey, start_of(sites, &donor), donor.size, BYTE_TAKEN);
		window->relay = relay;
		donor.size = PATCH_JUMP_SIZE;
		APPEND(sites->windows, sites->window_count, donor);
		return true;
	}
	return false;
}

static const char *no_room(const struct placed_step *placed)
{
	return placed->roles & ROLE_ENTRY ? "its entry has no room for a jump"
					  : "one of its exits has no room for a jump";
}

const char *sites_place_windows(struct survey *survey, struct sites *sites)
{
	const struct placed_step *steps = sites->steps;

	for (size_t i = 0; i < sites->step_count; i++)
		if (steps[i].is_dead)
			survey_mark_all(survey, steps[i].step.address, steps[i].step.length,
					BYTE_SPARE);
	for (size_t i = 0, floor = 0; i < sites->step_count; i++) {
		if (i < floor || !(steps[i].roles & (ROLE_ENTRY | ROLE_EXIT)))
			continue;
		if (steps[i].step.is_fixed)
			return no_room(&steps[i]);

		struct window window = widen(survey, sites, i, floor);

		survey_mark_all(survey, start_of(sites, &window), window.size, BYTE_TAKEN);
		if (!merge(survey, sites, &window))
			APPEND(sites->windows, sites->window_count, window);
		floor = window.end;
	}
	for (size_t i = 0; i < sites->window_count; i++)
		if (sites->windows[i].size < survey->arch->jump_size &&
		    !find_relay(survey, sites, &sites->windows[i]) && !make_relay(survey, sites, i))
			return no_room(&steps[sites->windows[i].first]);
	return sites->window_count ? NULL : "it has no entry";
}

/* Which of a file's functions to patch, and the plan that the patcher follows for it. */
#pragma once

#include "ctl/attach/plan.h"
#include "patcher/protocol.h"

/* A function that was wanted. */
struct candidate {
	char *name; /* NULL if it is not timed itself */
	const struct module *module;
	uint64_t address;
	const char *refusal;	  /* NULL if it is patched */
	uint32_t id;		  /* if so */
	size_t pattern;		  /* that it matches */
	bool is_exact, is_pinned; /* as in struct function */
	bool watches_loader;
};

/* Zeroed but for the request, it has planned nothing. */
struct planner {
	const struct plan_request *request;
	struct target_process files; /* of all the command's processes */
	struct candidate *candidates;
	size_t candidate_count;
	uint32_t id_count;
	void *names; /* a tree of the candidates' names */
};

/* Gives a memfd that holds a struct patch_plan, or -1 if there is nothing to patch. */
int planner_plan(struct planner *planner, struct module *module);
void planner_clear(struct planner *planner);

/* In image.c. A plan as it is being put together. */
struct image;
struct sites;

struct image *image_new(uint32_t first_id);
/* Functions come in the order of their addresses. */
void image_add(struct image *image, struct code code, const char *name, uint32_t flags,
	       const struct sites *sites);
/* Frees the image. Gives a memfd, or -1 if it is empty. */
int image_finish(struct image *image);

// @ts-check
// The tree behind a flame graph, from what flame.c wrote. It may be too deep to recurse on.

/** @typedef {'cpu' | 'all' | 'off'} Measure */
/** @typedef {Record<Measure, number>} Times */

/** A path's figures in one profile. A diff has two profiles. */
class Cost {
	calls = 0;
	unwatched = 0;
	isRecursive = false;
	isEstimate = false;
	/** Its own time on the clock, and the time off the CPU of its calls that have ended. */
	recorded = { self: 0, off: 0 };
	/** @type {Times} */
	self = { cpu: 0, all: 0, off: 0 };
	/** @type {Times} */
	total = { cpu: 0, all: 0, off: 0 };
}

class Frame {
	/** @type {Frame[]} */
	children = [];
	/** @type {Cost[]} by profile; missing where it has no such path */
	costs = [];

	/**
	 * @param {string} name
	 * @param {Frame | undefined} parent
	 */
	constructor(name, parent) {
		this.name = name;
		this.parent = parent;
		parent?.children.push(this);
	}
}

/**
 * A path's time off the CPU covers that of the paths inside it, and a recursive call is folded
 * into the outer one's path. So two of that one's children may both hold the same sleep. They
 * are scaled down to fit, unless it is still open and so has none yet.
 * @param {Frame[]} frames
 * @param {number} profile
 */
function shareOutTimeOff(frames, profile) {
	for (const frame of frames) {
		const cost = frame.costs[profile];
		const inside = frame.children.map(child => child.costs[profile]).filter(Boolean);
		const offInside = sum(inside.map(child => child.recorded.off));

		if (!cost)
			continue;
		cost.self.off = Math.max(cost.recorded.off - offInside, 0);
		if (!cost.recorded.off || offInside <= cost.recorded.off || !(cost.isRecursive || cost.isEstimate))
			continue;
		for (const child of inside) {
			child.recorded.off *= cost.recorded.off / offInside;
			child.isEstimate = true;
		}
	}
}

/**
 * @param {Frame[]} frames
 * @param {number} profile
 * @param {boolean} runsOffCpu whether the clock does
 */
function addUp(frames, profile, runsOffCpu) {
	for (const frame of [...frames].reverse()) {
		const cost = frame.costs[profile], outer = frame.parent?.costs[profile];

		if (!cost)
			continue;
		cost.self.cpu = Math.max(cost.recorded.self - (runsOffCpu ? cost.self.off : 0), 0);
		cost.self.all = cost.recorded.self + (runsOffCpu ? 0 : cost.self.off);
		for (const measure of /** @type {Measure[]} */ (['cpu', 'all', 'off'])) {
			cost.total[measure] += cost.self[measure];
			if (outer)
				outer.total[measure] += cost.total[measure];
		}
	}
}

/**
 * @param {HTMLElement} figure
 * @returns {Frame[]} parents before children, from a root that stands for all
 */
function readFrames(figure) {
	const names = all(figure, '.names > *').map(name => name.textContent ?? '');
	const frames = [new Frame('all scopes', undefined)];
	/** @type {Map<number, number>} by parent and name, which the profiles have in common */
	const places = new Map();

	all(figure, '[data-frames]').forEach(({ dataset }, profile) => {
		/** @type {Map<number, number>} */
		const placesById = new Map();

		frames[0].costs[profile] = new Cost();
		for (const [id, parentId, name, calls, unwatched, self, off, isRecursive] of
			records(dataset.frames, 8)) {
			const parent = placesById.get(parentId) ?? 0, key = parent * names.length + name;
			const place = places.get(key) ?? frames.push(new Frame(names[name], frames[parent])) - 1;
			const cost = frames[place].costs[profile] ??= new Cost();

			places.set(key, place);
			placesById.set(id, place);
			cost.calls += calls;
			cost.unwatched += unwatched;
			cost.isRecursive = Boolean(isRecursive);
			cost.recorded.self += self * Number(dataset.nsPerTick ?? 1);
			cost.recorded.off += off;
		}
		shareOutTimeOff(frames, profile);
		addUp(frames, profile, 'runsOffCpu' in figure.dataset);
	});
	return frames;
}

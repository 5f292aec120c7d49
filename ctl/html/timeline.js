// @ts-check
// One slow call as a timeline: each scope lies below its caller, where it ran in time.

/** @typedef {{elapsed: number, isWatched: boolean, off: number, waiting: number, asleep: number}} Spent */
/**
 * @typedef {object} ScopeFacts
 * @property {string} name
 * @property {number} start
 * @property {number} cycles 0 on any other clock
 * @property {number} usual 0 if it is not known
 * @property {boolean} isEstimate
 * @property {string} syscall
 * @property {string[]} tags
 * @property {Scope | undefined} parent
 * @property {Scope[]} children
 */
/** @typedef {Spent & ScopeFacts} Scope */

const LAST_TICK_MAX = 0.88; // leaves room for its label
const STATE_COLOURS = {
	'running': 'var(--running)',
	'waiting for a CPU': 'var(--waiting)',
	'asleep': 'var(--asleep)',
	'off the CPU': 'var(--plain)',
};

/**
 * @param {Spent} times
 * @returns {[keyof STATE_COLOURS, number][]} none, if they were not measured
 */
function statesOf({ elapsed, isWatched, off, waiting, asleep }) {
	const unexplained = off - waiting - asleep;
	/** @type {[keyof STATE_COLOURS, number][]} */
	const states = [['running', elapsed - off], ['waiting for a CPU', waiting], ['asleep', asleep],
		['off the CPU', unexplained > off / 50 ? unexplained : 0]];

	return isWatched ? states.filter(([, ns]) => ns > 0) : [];
}

/**
 * @param {HTMLElement} box
 * @param {Spent} times
 * @param {'top' | 'right'} direction
 */
function paintShares(box, times, direction) {
	const states = statesOf(times), whole = sum(states.map(([, ns]) => ns));
	let end = 0;
	const stops = states.map(([state, ns]) => `${STATE_COLOURS[state]} 0 ${cssPercent((end += ns) / whole)}`);

	box.style.background = stops.length ? `linear-gradient(to ${direction}, ${stops})` : 'var(--plain)';
}

/** @type {(tags: string[]) => string} */
const formatTags = tags => tags.map(tag => `“${tag}”`).join(' ');

/** @implements {Subject<Scope>} */
class Timeline {
	/**
	 * @param {HTMLElement} parent
	 * @param {Scope} culprit
	 */
	constructor(parent, culprit) {
		this.culprit = culprit;
		this.axis = add(parent, 'div', 'chart timeline');
	}

	/** @type {(scope: Scope) => Scope[]} */
	callees = scope => scope.children;

	/** @type {(scope: Scope) => number} */
	size = scope => scope.elapsed;

	/** @type {(scope: Scope) => string} */
	label = scope => scope.tags.length ? `${scope.name} ${formatTags(scope.tags)}` : scope.name;

	/** @type {(caller: Place<Scope>, zoomed: Scope) => Place<Scope>[]} */
	placeCallees = (caller, { start, elapsed }) => caller.node.children.map(node => ({
		node, left: (node.start - start) / (elapsed || 1), width: node.elapsed / (elapsed || 1),
		level: caller.level + 1,
	}));

	/**
	 * @param {HTMLElement} box
	 * @param {Scope} scope
	 */
	colour(box, scope) {
		box.classList.toggle('culprit', scope === this.culprit);
		// Only the totals are known, and from left to right they would read as an order.
		paintShares(box, scope, 'top');
	}

	/** @param {Scope} zoomed from whose start the axis counts */
	onZoom({ elapsed }) {
		const power = 10 ** Math.floor(Math.log10(Math.max(elapsed / TICKS_MAX, 1)));
		const gap = [power, 2 * power, 5 * power].find(gap => gap * TICKS_MAX >= elapsed) ?? 10 * power;

		this.axis.replaceChildren();
		for (let ns = 0; ns < LAST_TICK_MAX * elapsed; ns += gap)
			add(this.axis, 'span', '', tickLabel(formatTime(ns))).style.left = cssPercent(ns / elapsed);
	}

	/**
	 * @param {HTMLElement} readout
	 * @param {Scope} scope
	 */
	describe(readout, scope) {
		const about = scope.isEstimate ? '~' : '', { syscall } = scope;
		const facts = [
			about + formatTime(scope.elapsed) + (scope.usual ? `, where a usual call takes ${scope.cycles ? '~' : ''}${formatTime(scope.usual)}` : ''),
			...statesOf(scope).map(([state, ns]) => `${state === 'running' ? about : ''}${formatTime(ns)} ${state}` +
				(state === 'asleep' && syscall ? `, longest in ${syscall}` : '')),
			scope.cycles && `${formatScaled(scope.cycles)} cycles`,
			scope.start && `began at ${about}${formatTime(scope.start)}`,
			formatTags(scope.tags),
		];

		add(readout, 'b', '', scope.name);
		add(readout, 'span', '', facts.filter(Boolean).join(' · '));
	}
}

/**
 * @param {HTMLElement} parent
 * @param {Scope} call
 * @param {Scope} culprit which is selected at first
 */
function drawTimeline(parent, call, culprit) {
	const icicle = new Icicle(parent, 'Timeline', new Timeline(parent, culprit), call);

	icicle.selected = culprit;
	icicle.zoom(call);
}

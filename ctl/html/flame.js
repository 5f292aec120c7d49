// @ts-check
// A flame graph, with callers above. Only frames that can be seen are in the document.

const FRAME_PIXELS_MIN = 2;
const LABEL_PIXELS_MIN = 24;
const LEVELS_MAX = 48;
const CALLERS_MAX = 8;
const FULL_COLOUR_RATIO = 1.5;

/** @type {(name: string) => number} from red to yellow, and always the same for a name */
const hueOf = name => 8 + [...name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 997, 0) % 44;

class Flame {
	/** @type {Map<Frame, HTMLElement>} */
	boxes = new Map();
	/** @type {WeakMap<EventTarget, Frame>} */
	framesByBox = new WeakMap();
	/** @type {Set<Frame>} */
	matches = new Set();
	/** @type {Frame | undefined} */
	described;

	/** @param {HTMLElement} figure */
	constructor(figure) {
		this.figure = figure;
		this.profiles = all(figure, '[data-frames]').map(source => source.dataset);
		this.frames = readFrames(figure);
		this.root = this.zoomed = this.selected = this.frames[0];
		this.isTime = 'nsPerTick' in this.profiles[0];
		this.measures = this.findMeasures();
		this.measure = this.measures[0][0];

		const controls = add(figure, 'div', 'controls');

		this.addMeasureChoice(controls);
		this.search = Object.assign(add(controls, 'input'),
			{ type: 'search', placeholder: 'Search frames', ariaLabel: 'Search frames' });
		this.found = add(controls, 'output', 'found');
		this.graph = Object.assign(add(figure, 'div', 'graph'), { tabIndex: 0, role: 'application',
			ariaLabel: 'Flame graph' });
		this.readout = add(figure, 'output', 'frame');
		add(figure, 'p', 'keys', 'A click or Enter zooms in, and Esc out. Arrows move, / searches, ' +
			'n goes to the next match, and h to the histogram.');
	}

	/** @returns {[Measure, string][]} those that the clock can give, its own first */
	findMeasures() {
		const isWatched = this.profiles.every((_, profile) => this.frames.some(({ costs }) =>
			costs[profile]?.calls > costs[profile]?.unwatched));
		/** @type {[Measure, string][]} */
		const on = [['cpu', 'On the CPU'], ['all', 'In all']];

		if ('runsOffCpu' in this.figure.dataset)
			on.reverse();
		if (!isWatched)
			return [on[0]];
		// Cycles and time do not add up.
		return [...this.isTime ? on : [on[0]], ['off', 'Off the CPU']];
	}

	/** @param {HTMLElement} controls */
	addMeasureChoice(controls) {
		const group = add(controls, 'span', 'choice');

		for (const [measure, label] of this.measures) {
			const button = add(group, 'button', '', label);

			button.value = measure;
			button.addEventListener('click', () => this.show(measure));
		}
	}

	/** @type {(frame: Frame) => Cost | undefined} that of the new side, in a diff */
	cost = frame => frame.costs[this.profiles.length - 1];

	/** @type {(frame: Frame) => number} */
	size = frame => this.cost(frame)?.total[this.measure] ?? 0;

	/** @type {(frame: Frame) => Frame[]} */
	callees = frame => frame.children.filter(this.size);

	/** @type {(value: number) => string} */
	format = value => this.isTime || this.measure === 'off' ? formatTime(value)
		: `${formatScaled(Math.round(value))} ${this.figure.dataset.unit}`;

	/** @type {(cost: Cost | undefined) => number} NaN if no call has ended */
	perCall = cost => cost?.calls ? cost.total[this.measure] / cost.calls : NaN;

	/** @param {Measure} measure */
	show(measure) {
		this.measure = measure;
		this.described = undefined;
		for (const button of all(this.figure, '.choice button'))
			button.setAttribute('aria-pressed', String(button.getAttribute('value') === measure));
		for (const frame of this.frames)
			frame.children.sort((a, b) => this.size(b) - this.size(a));
		this.findMatches();
		this.zoom(this.size(this.zoomed) ? this.zoomed : this.root);
	}

	/** A match inside another adds nothing to their share. */
	findMatches() {
		const wanted = this.search.value.trim().toLowerCase();
		const covered = new Set();
		let size = 0;

		this.matches = new Set(this.frames.filter(frame => wanted && frame.parent &&
			this.size(frame) && frame.name.toLowerCase().includes(wanted))
			.sort((a, b) => this.size(b) - this.size(a)));
		for (const frame of this.frames) {
			if (this.matches.has(frame) && !covered.has(frame.parent))
				size += this.size(frame);
			if (this.matches.has(frame) || covered.has(frame.parent))
				covered.add(frame);
		}
		this.found.textContent = !wanted ? '' : `${counted(this.matches.size, 'path')}, ` +
			`${formatPercent(size / this.size(this.root) || 0)} of all scopes`;
	}

	/**
	 * @param {HTMLElement} box
	 * @param {Frame} frame
	 */
	colour(box, frame) {
		const ratio = this.perCall(this.cost(frame)) / this.perCall(frame.costs[0]);

		if (this.matches.has(frame)) {
			box.classList.add('match');
		} else if (this.profiles.length === 1 && frame.parent) {
			box.classList.add('named');
			box.style.setProperty('--hue', String(hueOf(frame.name)));
		} else if (!frame.costs[0]) {
			box.classList.add('added');
		} else if (Math.abs(ratio - 1) > Number(this.figure.dataset.threshold)) {
			box.classList.add(ratio > 1 ? 'slower' : 'faster');
			box.style.setProperty('--strength',
				String(Math.min(Math.abs(Math.log(ratio) / Math.log(FULL_COLOUR_RATIO)), 1)));
		}
	}

	/** @param {Frame} zoomed */
	zoom(zoomed) {
		const pixels = this.graph.clientWidth || innerWidth;
		/** @type {{frame: Frame, left: number, width: number, level: number}[]} */
		const placed = [];

		for (let frame = zoomed.parent; frame && placed.length < CALLERS_MAX; frame = frame.parent)
			placed.unshift({ frame, left: 0, width: 1, level: 0 });
		placed.forEach((caller, level) => { caller.level = level; });

		const callers = placed.length;

		placed.push({ frame: zoomed, left: 0, width: 1, level: callers });
		for (let i = callers; i < placed.length && placed[i].level < callers + LEVELS_MAX; i++) {
			let { left } = placed[i];

			for (const frame of this.callees(placed[i].frame)) {
				const width = this.size(frame) / this.size(zoomed);

				if (width * pixels < FRAME_PIXELS_MIN)
					break;
				placed.push({ frame, left, width, level: placed[i].level + 1 });
				left += width;
			}
		}
		this.zoomed = zoomed;
		this.boxes.clear();
		this.graph.replaceChildren();
		this.graph.style.setProperty('--levels', String(placed[placed.length - 1].level + 1));
		placed.forEach(({ frame, left, width, level }, i) => {
			const box = add(this.graph, 'div', i < callers ? 'caller' : '',
				width * pixels < LABEL_PIXELS_MIN ? '' : frame.name);

			box.style.cssText = `left:${cssPercent(left)};width:${cssPercent(width)};--level:${level}`;
			box.classList.toggle('cut', level === callers + LEVELS_MAX && frame.children.length > 0);
			this.colour(box, frame);
			this.boxes.set(frame, box);
			this.framesByBox.set(box, frame);
		});
		this.select(this.boxes.has(this.selected) ? this.selected : zoomed);
	}

	/**
	 * Zooms to a frame that is too small, or elsewhere, so that the keys reach them all.
	 * @param {Frame | undefined} frame
	 */
	select(frame) {
		if (!frame)
			return;
		this.boxes.get(this.selected)?.classList.remove('selected');
		this.selected = frame;
		if (!this.boxes.has(frame))
			this.zoom(frame);
		this.boxes.get(frame)?.classList.add('selected');
		this.describe(frame);
	}

	/**
	 * @param {Frame} frame
	 * @returns {string[]}
	 */
	facts(frame) {
		const cost = this.cost(frame) ?? new Cost(), isOff = this.measure !== this.measures[0][0];
		const facts = [`${cost.isEstimate && isOff ? '~' : ''}${this.format(this.size(frame))}`];

		if (!frame.parent)
			return facts;
		facts.push(`${formatPercent(this.size(frame) / this.size(this.root))} of all scopes`,
			`${this.format(cost.self[this.measure])} self`,
			cost.calls ? counted(cost.calls, 'call') : 'no call has ended');
		if (cost.unwatched && isOff)
			facts.push(`time off the CPU is unknown for ${counted(cost.unwatched, 'call')}`);
		if (this.profiles.length === 1)
			return facts;

		const [before, after] = [frame.costs[0], cost].map(this.perCall);
		const change = !before ? '+inf' : (after < before ? '-' : '+') +
			`${Math.abs(100 * (after / before - 1)).toFixed(1)}%`;

		if (!frame.costs[0])
			facts.unshift('a new path');
		else if (before + after)
			facts.unshift(`${this.format(before)} to ${this.format(after)} per call (${change})`);
		return facts;
	}

	/** @param {Frame} frame */
	describe(frame) {
		if (frame === this.described)
			return;

		const plot = frame.parent && findPlot(this.figure, frame.name, this.figure.dataset.clock);

		this.described = frame;
		this.readout.replaceChildren();
		add(this.readout, 'b', '', frame.name);
		if (plot)
			linkTo(plot, add(this.readout, 'a', '', 'histogram'));
		add(this.readout, 'span', '', this.facts(frame).join(' · '));
	}

	/** @param {number} offset */
	selectSibling(offset) {
		const siblings = this.selected.parent ? this.callees(this.selected.parent) : [];

		this.select(siblings[siblings.indexOf(this.selected) + offset]);
	}

	selectNextMatch() {
		const matches = [...this.matches];

		this.select(matches[(matches.indexOf(this.selected) + 1) % matches.length]);
		this.graph.focus();
	}

	listen() {
		/** @type {(event: Event) => Frame | undefined} */
		const frameAt = event => this.framesByBox.get(event.target ?? this.graph);

		// On its way to the link the pointer crosses other frames, so they are only previewed.
		this.graph.addEventListener('pointermove', event =>
			this.describe(frameAt(event) ?? this.selected));
		this.graph.addEventListener('pointerleave', () => this.describe(this.selected));
		this.graph.addEventListener('click', event =>
			this.zoom(this.selected = frameAt(event) ?? this.zoomed));
		this.search.addEventListener('input', () => this.show(this.measure));
		onKeys(this.search, { Enter: () => this.selectNextMatch() });
		onKeys(this.graph, {
			ArrowUp: () => this.select(this.selected.parent),
			ArrowDown: () => this.select(this.callees(this.selected)[0]),
			ArrowLeft: () => this.selectSibling(-1),
			ArrowRight: () => this.selectSibling(1),
			Enter: () => this.zoom(this.selected),
			Escape: () => this.zoom(this.root),
			'/': () => this.search.focus(),
			n: () => this.selectNextMatch(),
			h: () => this.readout.querySelector('a')?.click(),
		});
	}
}

/** @param {HTMLElement} figure */
function drawFlame(figure) {
	const flame = new Flame(figure);

	flame.listen();
	flame.show(flame.measure);
}

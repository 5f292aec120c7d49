// @ts-check
// A flame graph, with callers above. Only frames that can be seen are in the document.

const FRAME_PIXELS_MIN = 2;
const FULL_COLOUR_RATIO = 1.5;

/** @type {(name: string) => number} from red to yellow, and always the same for a name */
const hueOf = name => 8 + [...name].reduce((hash, c) => (hash * 31 + c.charCodeAt(0)) % 997, 0) % 44;

/** @implements {Subject<Frame>} */
class Flame {
	/** @type {Set<Frame>} */
	matches = new Set();

	/** @param {HTMLElement} figure */
	constructor(figure) {
		this.figure = figure;
		this.profiles = all(figure, '[data-frames]').map(source => source.dataset);
		this.frames = readFrames(figure);
		this.root = this.frames[0];
		this.isTime = 'nsPerTick' in this.profiles[0];
		this.measures = this.findMeasures();
		this.measure = this.measures[0][0];

		const controls = add(figure, 'div', 'controls');

		this.addMeasureChoice(controls);
		this.search = Object.assign(add(controls, 'input'),
			{ type: 'search', placeholder: 'Search frames', ariaLabel: 'Search frames' });
		this.found = add(controls, 'output', 'found');
		this.icicle = new Icicle(figure, 'Flame graph', this, this.root);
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

	/** @type {(frame: Frame) => string} */
	label = frame => frame.name;

	/** @type {(value: number) => string} */
	format = value => this.isTime || this.measure === 'off' ? formatTime(value)
		: `${formatScaled(Math.round(value))} ${this.figure.dataset.unit}`;

	/** @type {(cost: Cost | undefined) => number} NaN if no call has ended */
	perCall = cost => cost?.calls ? cost.total[this.measure] / cost.calls : NaN;

	/** @param {Measure} measure */
	show(measure) {
		this.measure = measure;
		for (const button of all(this.figure, '.choice button'))
			button.setAttribute('aria-pressed', String(button.getAttribute('value') === measure));
		for (const frame of this.frames)
			frame.children.sort((a, b) => this.size(b) - this.size(a));
		this.findMatches();
		this.icicle.zoom(this.size(this.icicle.zoomed) ? this.icicle.zoomed : this.root);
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

	/**
	 * @param {Place<Frame>} caller
	 * @param {Frame} zoomed
	 * @param {number} pixels
	 */
	placeCallees({ node: caller, left, level }, zoomed, pixels) {
		const placed = [];

		for (const node of this.callees(caller)) {
			const width = this.size(node) / this.size(zoomed);

			if (width * pixels < FRAME_PIXELS_MIN)
				break;
			placed.push({ node, left, width, level: level + 1 });
			left += width;
		}
		return placed;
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

	/**
	 * @param {HTMLElement} readout
	 * @param {Frame} frame
	 */
	describe(readout, frame) {
		const plot = frame.parent && findFigure(this.figure, 'plot', frame.name, this.figure.dataset.clock);

		add(readout, 'b', '', frame.name);
		if (plot)
			linkTo(plot, add(readout, 'a', '', 'histogram'));
		add(readout, 'span', '', this.facts(frame).join(' · '));
	}

	selectNextMatch() {
		const matches = [...this.matches];

		this.icicle.select(matches[(matches.indexOf(this.icicle.selected) + 1) % matches.length]);
		this.icicle.graph.focus();
	}

	listen() {
		this.search.addEventListener('input', () => this.show(this.measure));
		onKeys(this.search, { Enter: () => this.selectNextMatch() });
		onKeys(this.icicle.graph, {
			'/': () => this.search.focus(),
			n: () => this.selectNextMatch(),
			h: () => this.icicle.readout.querySelector('a')?.click(),
		});
	}
}

/** @param {HTMLElement} figure */
function drawFlame(figure) {
	const flame = new Flame(figure);

	flame.listen();
	flame.show(flame.measure);
}

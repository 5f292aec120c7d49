// @ts-check
// A stat's histogram and percentile curve, from what figure.c wrote.

const BARS_MAX = 80;
const BAR_HEIGHT_MIN = 0.03; // so that a single outlier shows
const OVERFLOW_ROOM = 0.25;
const OVERFLOW_WIDTH = 0.05;
const PERCENTILE_TICKS = ['min', 'p90', 'p99', 'p99.9'];

/** @typedef {{low: number, high: number, count: number}} Bin inclusive bounds */
/** @typedef {Bin & {left: number, right: number}} Bar */
/**
 * @typedef {object} Series
 * @property {Bin[]} bins
 * @property {Bin | undefined} overflow the samples past a linear stat's last bin
 * @property {number} min
 * @property {number} max
 * @property {number} count
 * @property {number} step
 * @property {(raw: number) => number} shown what a recorded value is drawn as
 */

/**
 * @param {HTMLElement} element
 * @returns {Series}
 */
function readSeries({ dataset }) {
	const step = Number(dataset.nsPerTick ?? 1);
	/** @type {(raw: number) => number} */
	const shown = raw => Math.max(raw - Number(dataset.subtracted), 0) * step;
	const [min, max] = records(dataset.extremes, 2)[0].map(shown);
	let next = 0;
	const bins = records(dataset.bins, 3).map(([gap, width, count]) =>
		({ low: shown(next += gap), high: shown((next += width + 1) - 1), count }));
	const count = sum(bins.map(bin => bin.count));
	const overflow = 'overflows' in dataset ? bins.pop() : undefined;

	return { overflow, bins, min, max, count, step, shown };
}

/**
 * A bar is made of whole bins, so its count is exact.
 * @param {Series} series
 * @param {Axis} axis
 * @param {number} room the part of the chart that the axis spans
 * @returns {Bar[]}
 */
function makeBars(series, axis, room) {
	/** @type {Bar[]} */
	const bars = [];

	for (const bin of series.bins) {
		const left = room * axis.position(bin.low - series.step / 2);
		const right = room * axis.position(bin.high + series.step / 2);
		const last = bars.at(-1);

		if (last && left < last.left + 1 / BARS_MAX)
			Object.assign(last, { high: bin.high, count: last.count + bin.count,
				right: Math.max(right, last.right) });
		else
			bars.push({ ...bin, left, right: Math.max(right, left + 1 / BARS_MAX) });
	}
	if (series.overflow)
		bars.push({ ...series.overflow, left: 1 - 2 * OVERFLOW_WIDTH, right: 1 - OVERFLOW_WIDTH });
	return bars;
}

class Plot {
	/** @param {HTMLElement} figure */
	constructor(figure) {
		const sources = all(figure, '[data-bins]');
		const isTime = 'nsPerTick' in sources[0].dataset;
		const unit = sources[0].dataset.unit;
		const series = sources.map(readSeries);
		const bounds = series.flatMap(({ bins }) => bins.length ? [bins[0].low, bins[bins.length - 1].high] : []);

		this.series = series;
		this.noun = figure.dataset.clock ? 'call' : 'sample';
		this.room = series.some(({ overflow }) => overflow) ? 1 - OVERFLOW_ROOM : 1;
		this.axis = new Axis(Math.min(...bounds, series[0].max), greatest(bounds), series[0].step,
			isTime ? formatTime : formatScaled);
		this.ticks = !bounds.length ? [] : Math.min(...bounds) === greatest(bounds)
			? [{ at: 0.5, label: this.axis.format(bounds[0]) }] : this.axis.ticks();
		this.quantity = (isTime ? 'time' : unit || 'value') + (figure.dataset.clock ? ' per call' : '');
		this.bars = series.map(one => makeBars(one, this.axis, this.room));
		this.charts = all(figure, '.charts')[0];
		this.readout = add(figure, 'output');
		this.slow = findFigure(figure, 'slow', textOf(figure, 'b'), figure.dataset.clock);
		/** The values of the slow calls that were kept, the longest call first. */
		this.slowValues = all(this.slow ?? this.charts, '[data-scopes]')
			.map(call => series[0].shown(Number(call.dataset.value)));
	}

	/** @param {Tick} overflowTick */
	valueTicks(overflowTick) {
		const ticks = this.ticks.map(({ at, label }) => ({ at: at * this.room, label }));

		return this.room < 1 ? [...ticks, overflowTick] : ticks;
	}

	/** A bar's area is its share of its series. */
	drawHistogram() {
		const chart = new Chart(this.charts, 'histogram',
			this.quantity + (this.axis.isLogarithmic ? ', log scale' : ''), `${this.noun}s`);
		const densities = this.bars.map((bars, s) =>
			bars.map(bar => bar.count / this.series[s].count / (bar.right - bar.left)));
		const peak = greatest(densities.flat());

		chart.addTicks('x', this.valueTicks({ at: 1 - 1.5 * OVERFLOW_WIDTH, label: 'overflow' }));
		this.bars.forEach((bars, s) => {
			const outlines = bars.map(({ left, right }, i) =>
				`M${left} 0V${Math.max(densities[s][i] / peak, BAR_HEIGHT_MIN)}H${right}V0Z`);

			if (this.series[s].overflow)
				chart.addPath(`overflow s${s}`, outlines.pop() ?? '');
			chart.addPath(`bars s${s}`, outlines.join(''));
		});
		for (const bar of this.bars[0].filter(bar => this.slowCallsIn(bar).length))
			add(chart.area, 'span', 'kept', '▾').style.left = cssPercent((bar.left + bar.right) / 2);
		this.addCursor(chart);
	}

	/**
	 * @param {Bin} bar
	 * @returns {number[]} their places in the list
	 */
	slowCallsIn({ low, high }) {
		return this.slowValues.flatMap((value, i) => value >= low && value <= high ? [i] : []);
	}

	/**
	 * @param {Element} parent
	 * @param {number[]} places of slow calls, of which the link leads to the first
	 */
	linkToSlowCalls(parent, places) {
		const { slow } = this;

		if (!slow || !places.length)
			return;

		const link = add(parent, 'a', '', counted(places.length, 'slow call'));

		linkTo(slow, link);
		link.addEventListener('click', () => showSlowCall(slow, places[0]));
	}

	/**
	 * @param {Bin | undefined} bar
	 * @param {Series} series
	 */
	describe(bar, series) {
		if (!bar)
			return 'none';

		const low = this.axis.format(Math.max(bar.low, series.min));
		const high = this.axis.format(Math.min(bar.high, series.max));

		return (bar.low === series.overflow?.low ? 'overflow, ' : '') +
			(low === high ? `${low}: ` : `${low} to ${high}: `) +
			`${counted(bar.count, this.noun)} (${formatPercent(bar.count / series.count)})`;
	}

	/** @param {Chart} chart */
	addCursor(chart) {
		const stops = this.bars.flat().sort((a, b) => a.left - b.left)
			.filter((bar, i, bars) => bar.left !== bars[i - 1]?.left);
		const cursor = chart.addPath('cursor', '');
		let place = 0;

		/** @param {number} wanted */
		const select = wanted => {
			const stop = stops[place = clamp(wanted, 0, stops.length - 1)], { left, right } = stop;

			cursor.setAttribute('d', `M${left} 0V1H${right}V0Z`);
			this.readout.replaceChildren();
			this.series.forEach((series, s) => {
				const bar = this.bars[s].find(bar => bar.right > left + 1e-9 && bar.left <= left) ??
					this.bars[s].find(bar => bar.left >= left && bar.left < right - 1e-9);
				const side = this.series.length > 1 ? ['old ', 'new '][s] : '';

				add(this.readout, 'span', `s${s}`, side + this.describe(bar, series));
			});
			this.linkToSlowCalls(this.readout, this.slowCallsIn(stop));
			chart.area.classList.toggle('leads', this.slowCallsIn(stop).length > 0);
		};
		const follow = () => this.readout.querySelector('a')?.click();
		let isMouse = false;

		chart.makeReadable('Histogram. The arrow keys read its bars, and Enter opens their slow calls.',
			x => select(nearest(stops.map(bar => [bar.left, bar.right]), x)));
		// A finger must touch a bar to read it, and so goes on by the link.
		chart.area.addEventListener('pointerdown', event => { isMouse = event.pointerType === 'mouse'; });
		chart.area.addEventListener('click', () => isMouse && follow());
		chart.area.addEventListener('focus', () => select(place));
		onKeys(chart.area, {
			ArrowLeft: () => select(place - 1),
			ArrowRight: () => select(place + 1),
			Home: () => select(0),
			End: () => select(Infinity),
			Enter: follow,
		});
	}

	/** Each further nine takes the same room: 90%, 99%, 99.9%. */
	drawCurve() {
		const chart = new Chart(this.charts, 'percentiles', 'percentile', this.quantity);
		const most = greatest(this.series.map(series => series.count));
		const nines = clamp(Math.ceil(Math.log10(most)), 1, PERCENTILE_TICKS.length);

		chart.addTicks('y', this.valueTicks({ at: 1, label: 'overflow' }));
		chart.addTicks('x', [...PERCENTILE_TICKS.slice(0, nines), 'max']
			.map((label, i) => ({ at: i / nines, label })));
		this.series.forEach((series, s) => {
			let above = series.count, x = 0;
			const steps = series.bins.map(({ low, high, count }, i) => {
				const value = clamp((low + high) / 2, series.min, series.max);

				x = Math.min(-Math.log10((above -= count) / series.count) / nines, 1);
				return `${i ? 'V' : 'M0 '}${this.room * this.axis.position(value)}H${x}`;
			});

			chart.addPath(`curve s${s}`, steps.join(''));
			if (series.overflow)
				chart.addPath(`overflow s${s}`, `M${x} 1H1`);
		});
	}
}

/** @param {HTMLElement} figure */
function drawPlot(figure) {
	const plot = new Plot(figure);

	plot.drawHistogram();
	plot.drawCurve();
	plot.linkToSlowCalls(add(all(figure, 'figcaption')[0], 'span', 'aside'), [...plot.slowValues.keys()]);
	all(figure, '.heat').forEach(element => drawHeatMap(element, plot));
}

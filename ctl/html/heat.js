// @ts-check
// A stat's samples over time, from what heat.c wrote.

const SHADES = 8;
const BAND_TICKS = 4;
const DAY_MS = 86400e3;

class HeatMap {
	/**
	 * @param {HTMLElement} element
	 * @param {Plot} plot of the same samples
	 */
	constructor(element, plot) {
		const { dataset } = element, [series] = plot.series;

		this.plot = plot;
		this.offset = Number(dataset.utcOffset) * 1000;
		this.origin = Number(dataset.start);
		this.length = Number(dataset.length);
		this.bands = records(dataset.bands, 2).map(band => band.map(series.shown));
		this.slices = records(dataset.slices, 2 + this.bands.length)
			.map(([start, end, ...counts]) => ({ start, end: Math.max(end, start + 1), counts }));

		const zone = `UTC${this.offset < 0 ? '-' : '+'}${Math.abs(this.offset) / 3600e3}`;

		this.chart = new Chart(element, 'slices',
			`time of day (${zone}); stronger is more ${plot.noun}s a second`, plot.quantity);
	}

	/** @param {number} ms from the window's start */
	timeOfDay(ms) {
		const text = new Date(this.origin + ms + this.offset).toISOString().replace('T', ' ');

		return this.length > DAY_MS ? text.slice(5, 16) : text.slice(11, this.length < 10e3 ? 21 : 19);
	}

	/**
	 * @param {number} slice
	 * @param {number} band
	 */
	outline(slice, band) {
		const { start, end } = this.slices[slice], height = 1 / this.bands.length;

		return `M${start / this.length} ${band * height}H${end / this.length}v${height}H${start / this.length}Z`;
	}

	drawAxes() {
		const gap = Math.ceil(this.bands.length / BAND_TICKS), [series] = this.plot.series;

		this.chart.addTicks('x', [0, 0.5, 1].map(at => ({ at, label: this.timeOfDay(at * this.length) })));
		this.chart.addTicks('y', this.bands.map(([low], band) => ({
			at: band / this.bands.length,
			label: series.overflow?.low === low ? 'overflow' : this.plot.axis.format(low),
		})).filter((_, band) => (this.bands.length - 1 - band) % gap === 0));
	}

	/** By rate, since slices differ in length, and by its logarithm, so that rare calls show. */
	drawCells() {
		const rates = this.slices.map(({ start, end, counts }) => counts.map(n => n / (end - start)));
		const most = greatest(rates.flat()), least = 1 / greatest(rates.flat().map(rate => rate && 1 / rate));
		const outlines = Array(SHADES).fill('');

		rates.forEach((column, slice) => column.forEach((rate, band) => {
			const strength = most > least * 1.01 ? Math.log(rate / least) / Math.log(most / least) : 1;

			if (rate)
				outlines[clamp(Math.floor(strength * SHADES), 0, SHADES - 1)] += this.outline(slice, band);
		}));
		outlines.forEach((outline, shade) => this.chart.addPath('cells s0', outline)
			.setAttribute('fill-opacity', String((shade + 2) / (SHADES + 1))));
	}

	addCursor() {
		const { chart, plot, slices, bands } = this, cursor = chart.addPath('cursor', '');
		let slice = 0, band = 0;

		/** @type {(wantedSlice: number, wantedBand: number) => void} */
		const select = (wantedSlice, wantedBand) => {
			const { start, end, counts } = slices[slice = clamp(wantedSlice, 0, slices.length - 1)];
			const [low, high] = bands[band = clamp(wantedBand, 0, bands.length - 1)];
			const bin = { low, high, count: counts[band] };

			cursor.setAttribute('d', this.outline(slice, band));
			plot.readout.textContent = `${this.timeOfDay(start)} for ${formatTime((end - start) * 1e6)}, ` +
				plot.describe(bin, { ...plot.series[0], count: sum(counts) || 1 });
		};

		chart.makeReadable('Heat map. The arrow keys read its cells.', (x, y) => select(
			nearest(slices.map(({ start, end }) => [start, end]), x * this.length),
			Math.floor(y * bands.length)));
		chart.area.addEventListener('focus', () => select(slice, band));
		onKeys(chart.area, {
			ArrowLeft: () => select(slice - 1, band),
			ArrowRight: () => select(slice + 1, band),
			ArrowDown: () => select(slice, band - 1),
			ArrowUp: () => select(slice, band + 1),
			Home: () => select(0, band),
			End: () => select(Infinity, band),
		});
	}
}

/**
 * @param {HTMLElement} element
 * @param {Plot} plot
 */
function drawHeatMap(element, plot) {
	const map = new HeatMap(element, plot);

	map.drawAxes();
	map.drawCells();
	map.addCursor();
}

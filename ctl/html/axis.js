// @ts-check
// Axes, and the charts that they frame.

const TICKS_MAX = 5;

/** @typedef {{at: number, label: string}} Tick `at` is from 0 to 1 */

/** @type {(figure: string) => string} */
const tickLabel = figure => figure.replace(/\.0+(?!\d)/, '');

/**
 * @param {number[][]} ranges each from and to
 * @param {number} point
 * @returns {number} the index of the last that holds it, or else of the closest
 */
function nearest(ranges, point) {
	const distances = ranges.map(([from, to]) => Math.max(from - point, point - to, 0));

	return distances.lastIndexOf(distances.reduce((a, b) => Math.min(a, b)));
}

/** Linear, or logarithmic if the values are spread widely. */
class Axis {
	/**
	 * @param {number} low
	 * @param {number} high
	 * @param {number} step between one possible value and the next
	 * @param {(value: number) => string} format
	 */
	constructor(low, high, step, format) {
		// Leaves a lone value narrow, and no two ticks with the same three digits.
		const margin = Math.max((Math.max(high / 20, 8 * step) - (high - low)) / 2, step / 2);

		this.isLogarithmic = high > 10 * low && high > 100 * step;
		this.step = step;
		this.format = format;
		this.low = low - (this.isLogarithmic ? step / 2 : margin);
		this.high = high + (this.isLogarithmic ? step / 2 : margin);
	}

	/** @param {number} value */
	warp(value) {
		return this.isLogarithmic ? Math.log(value + this.step) : value;
	}

	/** @param {number} value */
	position(value) {
		const start = this.warp(this.low);

		return clamp((this.warp(value) - start) / (this.warp(this.high) - start), 0, 1);
	}

	/** @returns {number[][]} ever sparser sets of round values */
	tickChoices() {
		const low = Math.max(this.low, this.isLogarithmic ? this.step : 0);
		const powers = Array.from({ length: 24 }, (_, i) => 10 ** (i - 2));

		if (this.isLogarithmic)
			return [[1, 2, 5], [1, 3]].map(digits => powers.flatMap(p => digits.map(d => d * p)))
				.concat([1, 2, 3, 6].map(n => powers.filter((_, i) => (i + 4) % n === 0)))
				.map(values => values.filter(value => value >= low && value <= this.high));
		return powers.flatMap(power => [power, 2 * power, 5 * power])
			.filter(gap => gap >= this.step)
			.map(gap => Array.from({ length: TICKS_MAX + 1 },
				(_, i) => (Math.ceil(low / gap) + i) * gap)
				.filter(value => value <= this.high));
	}

	/** @returns {Tick[]} */
	ticks() {
		const values = this.tickChoices().find(choice => choice.length <= TICKS_MAX) ?? [];

		return values.map(value => ({
			at: this.position(value),
			label: tickLabel(this.format(value)),
		}));
	}
}

/** A box whose contents are placed by fractions, so it fits any screen or paper. */
class Chart {
	/**
	 * @param {HTMLElement} parent
	 * @param {string} className
	 * @param {string} xTitle
	 * @param {string} yTitle
	 */
	constructor(parent, className, xTitle, yTitle) {
		const chart = add(parent, 'div', `chart ${className}`);

		add(chart, 'span', 'y-title', yTitle);
		this.area = add(chart, 'div', 'area');
		this.area.innerHTML = '<svg viewBox="0 0 1 1" preserveAspectRatio=none aria-hidden=true>';
		add(chart, 'span', 'x-title', xTitle);
	}

	/**
	 * @param {'x' | 'y'} direction
	 * @param {Tick[]} ticks
	 */
	addTicks(direction, ticks) {
		for (const { at, label } of ticks) {
			add(this.area, 'span', `${direction}-tick`, label)
				.style[direction === 'x' ? 'left' : 'bottom'] = cssPercent(at);
			this.addPath('rule', direction === 'x' ? `M${at} 0v1` : `M0 ${at}h1`);
		}
	}

	/**
	 * @param {string} className
	 * @param {string} outline with the origin at the bottom left
	 */
	addPath(className, outline) {
		const svg = /** @type {Element} */ (this.area.firstElementChild);
		const path = svg.appendChild(document.createElementNS(svg.namespaceURI, 'path'));

		path.setAttribute('class', className);
		path.setAttribute('d', outline);
		return path;
	}

	/**
	 * Tells `point` where a mouse or a finger is, from the bottom left.
	 * @param {string} label what a keyboard's user is to do
	 * @param {(x: number, y: number) => void} point
	 */
	makeReadable(label, point) {
		/** @param {PointerEvent} event */
		const follow = event => {
			const box = this.area.getBoundingClientRect();

			point((event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height);
		};

		this.area.tabIndex = 0;
		this.area.setAttribute('role', 'application');
		this.area.setAttribute('aria-label', label);
		this.area.addEventListener('pointerdown', follow);
		this.area.addEventListener('pointermove', follow);
	}
}

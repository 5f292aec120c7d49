// @ts-check
// Sorting a table by a click on a heading.

/** @type {Record<string, number>} */
const SCALES = {
	ns: 1e-9, us: 1e-6, ms: 1e-3, h: 3600,
	k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18,
	KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50, EiB: 2 ** 60,
};

/** These columns say what a row's figures count. */
const UNIT_HEADINGS = ['clock', 'unit', 'of'];
/** These compare whatever that is. */
const UNITLESS_HEADINGS = ['count', 'calls', 'calls/s', 'change', 'interval', 'per call'];

/** @type {WeakMap<HTMLTableElement, HTMLTableRowElement[]>} */
const firstOrders = new WeakMap();

/**
 * @param {string} text such as "~1.23us", "4,096" or "+inf"
 * @returns {number} NaN if it is no figure
 */
function magnitude(text) {
	const match = /^[~>]*([-+]?[\d,.]*\d)([A-Za-z]*)/.exec(text);

	if (!match)
		return text.startsWith('+inf') ? Number.MAX_VALUE : NaN;
	return Number(match[1].replaceAll(',', '')) * (SCALES[match[2]] ?? 1);
}

/** @type {(table: HTMLTableElement) => string[]} */
const headingsOf = table => all(table, 'th').map(heading => heading.textContent?.trim() ?? '');

/** @type {(row: HTMLTableRowElement, column: number) => string} */
const cellText = (row, column) => row.cells[column]?.textContent?.trimEnd() ?? '';

/** @type {(row: HTMLTableRowElement, column: number) => string} without the remarks after it */
const unitText = (row, column) => cellText(row, column).split(',')[0];

/**
 * Cycles never sort among seconds: rows stay together by unit. What is unknown goes last.
 * @param {HTMLTableRowElement[]} rows
 * @param {string[]} headings
 * @param {number} column
 * @param {number} sign
 * @returns {HTMLTableRowElement[]}
 */
function sortedByFigure(rows, headings, column, sign) {
	const unitColumns = ['event', ...UNITLESS_HEADINGS.includes(headings[column]) ? [] : UNIT_HEADINGS]
		.map(heading => headings.indexOf(heading));
	/** @type {Map<string, number>} */
	const groups = new Map();

	return rows.map(row => {
		const unit = unitColumns.map(unitColumn => unitText(row, unitColumn)).join();
		const group = groups.get(unit) ?? groups.size;

		groups.set(unit, group);
		return { row, group, size: magnitude(cellText(row, column)) };
	}).sort((a, b) => a.group - b.group || Number(isNaN(a.size)) - Number(isNaN(b.size)) ||
		sign * (a.size - b.size) || 0).map(({ row }) => row);
}

/**
 * Names go upwards at the first click, and figures downwards. A third undoes the sorting.
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortBy(table, heading) {
	const headings = headingsOf(table), column = heading.cellIndex;
	const isText = heading.classList.contains('text') && !UNITLESS_HEADINGS.includes(headings[column]);
	const cycle = isText ? ['ascending', 'descending'] : ['descending', 'ascending'];
	const order = cycle[cycle.indexOf(heading.getAttribute('aria-sort') ?? '') + 1];
	const sign = order === 'ascending' ? 1 : -1, { compare } = new Intl.Collator('en', { numeric: true });
	let rows = firstOrders.get(table) ?? [...table.tBodies[0].rows];

	firstOrders.set(table, rows);
	if (order && isText)
		rows = [...rows].sort((a, b) => sign * compare(cellText(a, column), cellText(b, column)));
	else if (order)
		rows = sortedByFigure(rows, headings, column, sign);
	for (const row of rows)
		table.tBodies[0].append(row);
	table.querySelector('[aria-sort]')?.removeAttribute('aria-sort');
	if (order)
		heading.setAttribute('aria-sort', order);

	// A running total is only true in the order in which it was added up.
	for (const row of table.rows)
		row.cells[headings.indexOf('cum.')]?.toggleAttribute('hidden', Boolean(order));
}

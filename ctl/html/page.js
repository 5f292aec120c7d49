// @ts-check
'use strict';

/** @type {Record<string, number>} */
const scales = {
	ns: 1e-9, us: 1e-6, ms: 1e-3, h: 3600,
	k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18,
	KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50, EiB: 2 ** 60,
};

/**
 * The size of a figure such as "~1.23us" or "4,096". What is unknown is least.
 * @param {string} text
 * @returns {number}
 */
function magnitude(text) {
	const match = /^[~>]*([-+]?[\d,.]*\d)([A-Za-z]*)/.exec(text);

	if (!match)
		return -Number.MAX_VALUE;
	return Number(match[1].replaceAll(',', '')) * (scales[match[2]] ?? 1);
}

/**
 * Names sort upwards at the first click, and figures downwards.
 * @param {HTMLTableCellElement} heading
 * @param {HTMLTableElement} table
 * @returns {void}
 */
function sortBy(heading, table) {
	const isText = heading.classList.contains('text');
	const before = heading.getAttribute('aria-sort');
	const ascending = before ? before === 'descending' : isText;
	const body = table.tBodies[0];
	const rows = [...body.rows].map(row => ({
		row,
		text: row.cells[heading.cellIndex].textContent?.trim() ?? '',
	}));

	rows.sort((a, b) => (ascending ? 1 : -1) *
		(isText ? a.text.localeCompare(b.text) : magnitude(a.text) - magnitude(b.text)));
	for (const { row } of rows)
		body.append(row);
	table.querySelector('[aria-sort]')?.removeAttribute('aria-sort');
	heading.setAttribute('aria-sort', ascending ? 'ascending' : 'descending');
}

document.addEventListener('click', event => {
	const heading = event.target instanceof Element ? event.target.closest('th') : null;
	const table = heading?.closest('table');

	if (heading && table)
		sortBy(heading, table);
});

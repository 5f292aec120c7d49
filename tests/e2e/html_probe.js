// Runs at the end of a report, and leaves what it finds in an <output>, as JSON in base 64.
const table = document.querySelector('table');

function sortedBy(heading) {
	[...table.querySelectorAll('button')].find(button => button.textContent === heading).click();
	return [...table.tBodies[0].rows].map(row => row.cells[0].textContent);
}

const redOf = colour => Number(colour.match(/\d+/)[0]);
const found = {
	byMean: sortedBy('mean'),
	byMeanReversed: sortedBy('mean'),
	byCount: sortedBy('count'),
	captions: [...document.querySelectorAll('figcaption > b')].map(name => name.textContent),
	blankPlots: [...document.querySelectorAll('svg')].filter(plot =>
		plot.querySelector('.area').getTotalLength() < 700 ||
		plot.querySelector('.curve').getTotalLength() < 200).length,
	paper: redOf(getComputedStyle(document.body).backgroundColor),
	ink: redOf(getComputedStyle(document.body).color),
};

document.body.appendChild(document.createElement('output')).textContent =
	btoa(String.fromCharCode(...new TextEncoder().encode(JSON.stringify(found))));

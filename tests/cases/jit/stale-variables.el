;;; stale-variables.el --- a macro that appears while warm code runs sees and sets its variables  -*- lexical-binding: t -*-

(defun late (round name expander)
  (when (= round 2000) (fset name (cons 'macro expander))))

(dolist (name '(assign mention unquote bump outer)) (fset name #'ignore))

(defun captured (round)
  (let ((get (lambda () round)))
    (late round 'assign (lambda (place) (list 'setq place ''set)))
    (assign round)
    (list round (funcall get))))

(defun parameter (round it)
  (late round 'mention (lambda () 'it))
  (mention))

(defun quoted (round)
  (let ((it 'hidden))
    (let ((it 9))
      (late round 'unquote (lambda (form) (car (cdr form))))
      (unquote 'it))))

(defun unnamed (round)
  (let ((count 1))
    (late round 'bump (lambda () '(setq count (1+ count))))
    (bump)
    count))

(defalias 'enclosed
  (eval '(lambda (round) (late round 'outer (lambda () 'it)) (list (outer) (and nil it))) '((it . 5))))

;; These two heads are not defined until the last rounds.
(defun closing (round)
  (let ((n 0) get set)
    (late round 'getter (lambda (place) `(lambda () ,place)))
    (late round 'setter (lambda (place) `(lambda () (setq ,place (1+ ,place)))))
    (when (>= round 2000)
      (setq get (getter n) set (setter n))
      (setq n 5)
      (funcall set)
      (list n (funcall get)))))

(dotimes (round 2002)
  (let ((results (list (captured round) (parameter round 'named) (quoted round) (unnamed round) (enclosed round)
                       (closing round))))
    (when (>= round 1999)
      (prin1 results)
      (terpri))))

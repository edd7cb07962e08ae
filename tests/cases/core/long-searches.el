;;; long-searches.el --- long lists that change between searches  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(let ((list (mapcar (lambda (key) (cons key (- key))) (number-sequence 0 299))) (sum 0))
  (dotimes (round 4000)
    (let ((place (nthcdr (below (- (length list) 9)) list)) (change (below 9)))
      (cond
       ((= change 0) (when (> (length list) 200) (setcdr place (nthcdr (1+ (below 7)) (cdr place)))))
       ((= change 1) (dotimes (_ (below 8)) (push (cons (below 400) round) (cdr place))))
       ((= change 2) (setcdr place (nreverse (cdr place))))
       ((= change 3) (setcdr place (copy-sequence (cdr place))))
       ((= change 4) (setcar place (cons (below 400) (- (below 400)))))
       ((= change 5) (when (= (below 40) 0) (garbage-collect)))))
    (dolist (tail (list (memq (assq (below 400) list) list) (memq (rassq (- (below 400)) list) list)))
      (setq sum (% (+ (* sum 31) (length tail)) 1000000007))))
  (print sum)
  (setcdr (last list) 'end)
  (print (mapcar (lambda (_) (condition-case error (memq 'absent list) (error (car error)))) '(1 2 3)))
  (setcdr (last list) (nthcdr 100 list))
  (print (mapcar (lambda (_) (condition-case error (assq 'absent list) (error (car error)))) '(1 2 3))))
